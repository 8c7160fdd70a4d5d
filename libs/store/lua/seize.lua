--[[
  Claims a job that was stopped while no worker held it, only to end it.
  args     job, owner, has_sandbox (which it takes to work out the job's changes)
  answers  granted view session log | stale
]]
--- @include grant
local job = read_job(args.job)
if not job or has_ended(job.status) then
  unschedule('end:' .. args.job)
  return reply('stale')
end
if not args.has_sandbox and job.started_at and redis.call('HEXISTS', job_key(job.id), 'tracked') == 1 then
  if not job.owner then schedule('end:' .. job.id, now) end
  return reply('stale')
end
if job.owner ~= args.owner then take(job) end
-- Keeps sweepers off the job while this claim works on it.
schedule('end:' .. job.id, now + 10000)
return granted(job)
