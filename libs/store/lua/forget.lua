--[[
  Removes an ended job from Redis. The task stays due until its files are gone too.
  args     job
  answers  done | live
]]
local job = read_job(args.job)
if not job then return reply('done') end
if not has_ended(job.status) then
  unschedule('forget:' .. job.id)
  return reply('live')
end
redis.call('DEL', job_key(job.id), log_key(job.id))
redis.call('ZREM', api_key(job.key, 'jobs'), job.id)
redis.call('ZREM', api_key(job.key, job.status), job.id)
redis.call('ZREM', session_key(job.session, 'jobs'), job.id)
unschedule('archive:' .. job.id)
return reply('done')
