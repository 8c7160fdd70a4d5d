--- @include log
--- @include admission

-- Ends a job that no worker holds. That takes no slot, so it does not wait for one.
local function stop_idle(job, outcome)
  redis.call('HSETNX', job_key(job.id), 'outcome', outcome)
  withdraw(job)
  next_run(job)
  make_due('end:' .. job.id)
end

local CANCELLED = '{"status":"cancelled"}'

local function cancel(job)
  if has_ended(job.status) then return end
  redis.call('HSET', job_key(job.id), 'cancel', 1)
  if job.owner then nudge(job.id) else stop_idle(job, CANCELLED) end
end

local function cancel_line(session, key)
  for _, id in ipairs(redis.call('LRANGE', session_key(session, 'line'), 0, -1)) do cancel(read_job(id)) end
  admit(key)
end
