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

local cancel

local function cancel_children(job)
  for _, id in ipairs(redis.call('SMEMBERS', children_key(job.id))) do
    local child = read_job(id)
    if child and not child.cancel then cancel(child) end
  end
end

function cancel(job)
  if has_ended(job.status) then return end
  cancel_children(job)
  redis.call('HSET', job_key(job.id), 'cancel', 1)
  if job.owner then nudge(job.id) else stop_idle(job, CANCELLED) end
end

local function cancel_line(session, key)
  for _, id in ipairs(redis.call('LRANGE', session_key(session, 'line'), 0, -1)) do cancel(read_job(id)) end
  admit(key)
end
