local function find_session(key, name) return redis.call('HGET', api_key(key, 'names'), name) end

-- `draft` is { id, name, distill, ttl? }.
local function create_session(key, draft)
  mark_format()
  redis.call('HSET', session_key(draft.id), 'key', key, 'name', draft.name, 'created', now)
  if draft.distill then redis.call('HSET', session_key(draft.id), 'distill', 1) end
  if draft.ttl then redis.call('HSET', session_key(draft.id), 'ttl', draft.ttl) end
  redis.call('HSET', api_key(key, 'names'), draft.name, draft.id)
  redis.call('ZADD', api_key(key, 'sessions'), 0, draft.id)
  return draft.id
end

local function touch_session(id)
  redis.call('HSET', session_key(id), 'used', now)
  local ttl = redis.call('HGET', session_key(id), 'ttl')
  if ttl then schedule('idle:' .. id, now + ttl * 1000) end
end

-- Frees the name. The folder is erased once the session's last job has ended.
local function retire_session(id, session)
  redis.call('HSET', session_key(id), 'retired', 1)
  redis.call('HDEL', api_key(session.key, 'names'), session.name)
  redis.call('ZREM', api_key(session.key, 'sessions'), id)
  unschedule('idle:' .. id)
  if redis.call('LLEN', session_key(id, 'line')) == 0 then make_due('erase:' .. id) end
end

local function session_view(id)
  local view = redis.call('HGETALL', session_key(id))
  local active = redis.call('LINDEX', session_key(id, 'line'), 0)
  for _, value in ipairs(active and { 'id', id, 'active_job', active } or { 'id', id }) do
    view[#view + 1] = value
  end
  return view
end
