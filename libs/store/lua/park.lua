--[[
  Lets a job wait without a slot, unless what it would wait for has come already.
  args     job, owner, blocked_on (the action or child job that the next call needs),
           keeps_slot (only look like it)
  ARGV     2: the job.waiting entry, 3: the job.resumed entry for a job that has waited in its slot
  answers  parked | lingering length | refused cancel log | fenced
]]
--- @include admission
--- @include log
--- @include status
local job = held_job()
if not job then return reply('fenced') end
local child = read_job(args.blocked_on)
local is_open = child and not has_ended(child.status) or redis.call('HEXISTS', actions_key(job.id), args.blocked_on) == 1
if job.cancel or not is_open then
  if job.status == 'waiting' and not job.cancel then
    set_status(job, 'running')
    append_entries(job.id, { ARGV[3] })
  end
  return reply('refused', job.cancel or false, redis.call('LRANGE', log_key(job.id), 0, -1))
end

if job.status ~= 'waiting' then append_entries(job.id, { ARGV[2] }) end
set_status(job, 'waiting')
if args.keeps_slot then return reply('lingering', redis.call('LLEN', log_key(job.id))) end

next_run(job)
redis.call('HSET', job_key(job.id), 'blocked_on', args.blocked_on, 'resume', 'action')
withdraw(job)
admit(job.key)
return reply('parked')
