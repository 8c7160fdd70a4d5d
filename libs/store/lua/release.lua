--[[
  Hands a job over to another worker. The caller is evidently alive, so if it was counted as crashed, as
  happens when Redis was away, its strike is taken back.
  args     job, owner
  writes   job, admission; task end, if the job is only to be ended
  replies  done
]]
--- @include stop
local job = read_job(args.job)
if not job or has_ended(job.status) then return reply('done') end

if job.owner ~= args.owner then
  local first, last = string.find(job.strikes or '', args.owner .. ' ', 1, true)
  if first then
    redis.call('HSET', keys.job(job.id), 'strikes', job.strikes:sub(1, first - 1) .. job.strikes:sub(last + 1))
  end
elseif job.cancel or job.outcome then
  stop_unowned(job, CANCELLED)
  admit(job.key)
else
  next_run(job)
  redis.call('HSET', keys.job(job.id), 'resume', 'handover')
  make_due(enqueue_task(job, 'front'))
end
return reply('done')
