--[[
  Lets a job wait without a slot, unless what it would wait for has come already.
  args     job, owner, blocked_on (the action that the next call needs)
  ARGV     2: the job.waiting entry
  answers  parked | refused cancel log | fenced
]]
--- @include admission
--- @include log
--- @include status
local job = held_job()
if not job then return reply('fenced') end
if job.cancel or redis.call('HEXISTS', actions_key(job.id), args.blocked_on) == 0 then
  return reply('refused', job.cancel or false, redis.call('LRANGE', log_key(job.id), 0, -1))
end

next_run(job)
redis.call('HSET', job_key(job.id), 'blocked_on', args.blocked_on, 'resume', 'action')
set_status(job, 'waiting')
append_entries(job.id, { ARGV[2] })
withdraw(job)
admit(job.key)
return reply('parked')
