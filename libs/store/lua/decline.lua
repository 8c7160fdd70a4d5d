--[[
  Undoes the claim on a job that only a newer version can read. announce.lua offers it again.
  args     job, owner, worker?
  writes   job, status, admission, declined, decliners; tasks overdue and end
  replies  done
]]
--- @include stop
local job = owned_job()
if not job then return reply('done') end

if args.worker then redis.call('SADD', keys.decliners(job.id), args.worker) end
-- A job without progress has not started. A claim leaves its queue deadline, unless that has passed.
if redis.call('HEXISTS', keys.job(job.id), 'progress') == 0 then
  redis.call('HDEL', keys.job(job.id), 'started_at')
  redis.call('ZADD', keys.due, 'NX', now, 'overdue:' .. job.id)
end
unschedule('end:' .. job.id)
set_aside(job)
if job.cancel and not job.outcome then stop_unowned(job, CANCELLED) end
return reply('done')
