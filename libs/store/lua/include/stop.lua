--- @include actions
--- @include admission

-- Makes the ending of a job without an owner due. Ending takes no slot, so it does not wait for one.
local function stop_unowned(job, outcome)
  redis.call('HSETNX', keys.job(job.id), 'outcome', outcome)
  withdraw(job)
  next_run(job)
  make_due('end:' .. job.id)
end

local CANCELLED = '{"status":"cancelled"}'

local cancel

local function cancel_children(job)
  for _, id in ipairs(redis.call('SMEMBERS', keys.children(job.id))) do
    local child = read_job(id)
    if child and not child.cancel then cancel(child) end
  end
end

function cancel(job)
  if has_ended(job.status) then return end
  cancel_children(job)
  cancel_actions(job)
  redis.call('HSET', keys.job(job.id), 'cancel', 1)
  if job.owner then nudge(job.id) else stop_unowned(job, CANCELLED) end
end

local function cancel_line(session, key)
  for _, id in ipairs(redis.call('LRANGE', keys.line(session), 0, -1)) do cancel(read_job(id)) end
  admit(key)
end
