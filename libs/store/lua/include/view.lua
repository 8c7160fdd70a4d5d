-- { id, record, open actions, length of the log, final entry if the job ended and Redis still has it }
local function job_view(id)
  local ended = has_ended(redis.call('HGET', job_key(id), 'status'))
  return {
    id,
    redis.call('HGETALL', job_key(id)),
    redis.call('HVALS', actions_key(id)),
    redis.call('LLEN', log_key(id)),
    ended and redis.call('LINDEX', log_key(id), -1),
  }
end
