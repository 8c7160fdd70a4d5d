--[[
  Fails a job that has waited too long for its first start.
  args     job, outcome
  writes   job, admission; task end
  replies  done
]]
--- @include stop
unschedule('overdue:' .. args.job)
local job = read_job(args.job)
if job and job.status == 'queued' and not job.started_at and not job.outcome then
  stop_unowned(job, args.outcome)
  admit(job.key)
end
return reply('done')
