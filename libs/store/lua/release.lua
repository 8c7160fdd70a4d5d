--[[
  Hands a job over. A holder that calls this is alive, so if it was counted as a crash, as happens when
  Redis was away, its strike is taken back.
  args     job, owner
  answers  done
]]
--- @include stop
local job = read_job(args.job)
if not job or has_ended(job.status) then return reply('done') end

if job.owner ~= args.owner then
  local first, last = string.find(job.strikes or '', args.owner .. ' ', 1, true)
  if first then
    redis.call('HSET', job_key(job.id), 'strikes', job.strikes:sub(1, first - 1) .. job.strikes:sub(last + 1))
  end
elseif job.cancel or job.outcome then
  stop_idle(job, CANCELLED)
  admit(job.key)
else
  next_run(job)
  redis.call('HSET', job_key(job.id), 'resume', 'handover')
  make_due(enqueue_task(job, 'front'))
end
return reply('done')
