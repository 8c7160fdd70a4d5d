--[[
  Undoes the claim on a job that only a newer version can read. announce.lua offers it again.
  args     job, owner, worker?, start_by? (as claim.lua gave it)
  writes   job, status, admission, declined, decliners; tasks overdue and end
  replies  done
]]
--- @include stop
local job = owned_job()
if not job then return reply('done') end

if args.worker then redis.call('SADD', keys.decliners(job.id), args.worker) end
if args.start_by then
  redis.call('HDEL', keys.job(job.id), 'started_at')
  schedule('overdue:' .. job.id, args.start_by)
end
unschedule('end:' .. job.id)
set_aside(job)
if job.cancel and not job.outcome then stop_unowned(job, CANCELLED) end
return reply('done')
