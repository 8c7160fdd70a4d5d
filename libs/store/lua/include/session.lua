local function find_session(key, name) return redis.call('HGET', keys.names(key), name) end

-- `draft` is { id, name, distill, ttl?, title? }.
local function create_session(key, draft)
  redis.call('HSET', keys.session(draft.id), 'key', key, 'name', draft.name, 'created', now, 'spent_in', 0)
  if draft.distill then redis.call('HSET', keys.session(draft.id), 'distill', 1) end
  if draft.ttl then redis.call('HSET', keys.session(draft.id), 'ttl', draft.ttl) end
  if draft.title then
    redis.call('HSET', keys.session(draft.id), 'title', draft.title)
    redis.call('ZADD', keys.titled(key), 0, draft.id)
  end
  redis.call('HSET', keys.names(key), draft.name, draft.id)
  redis.call('ZADD', keys.sessions(key), 0, draft.id)
  redis.call('SADD', keys.owners, key)
  return draft.id
end

local function touch_session(id)
  redis.call('HSET', keys.session(id), 'used', now)
  local ttl = redis.call('HGET', keys.session(id), 'ttl')
  if ttl then schedule('idle:' .. id, now + ttl * 1000) end
end

local function has_live_jobs(id)
  return redis.call('LLEN', keys.line(id)) > 0 or redis.call('HEXISTS', keys.session(id), 'deferred') == 1
end

-- Frees the name. The folder is erased once the session's last job has ended.
local function retire_session(id)
  local session = read_hash(keys.session(id))
  redis.call('HSET', keys.session(id), 'retired', 1)
  redis.call('HDEL', keys.names(session.key), session.name)
  redis.call('ZREM', keys.sessions(session.key), id)
  if session.title then redis.call('ZREM', keys.titled(session.key), id) end
  if session.parent then redis.call('SREM', keys.subsessions(session.parent), id) end
  unschedule('idle:' .. id)
  if not has_live_jobs(id) then make_due('erase:' .. id) end
end

local function session_view(id)
  local view = redis.call('HGETALL', keys.session(id))
  local active = redis.call('LINDEX', keys.line(id), 0)
  for _, value in ipairs(active and { 'id', id, 'active_job', active } or { 'id', id }) do
    view[#view + 1] = value
  end
  return view
end
