local DAY_MS = 86400000
local today = math.floor(now / DAY_MS)

-- A session that is gone, or that was made before errand kept its usage, has no `spent_in`.
local function add_session_usage(id, spent)
  local session = keys.session(id)
  if not spent[1] or redis.call('HEXISTS', session, 'spent_in') == 0 then return end
  for _, one in ipairs(spent) do
    local amounts = { spent_in = one.input_tokens, spent_cached = one.cached_input_tokens,
      spent_out = one.output_tokens, spent_usd = one.usd }
    for name, amount in pairs(amounts) do
      if amount > 0 then redis.call('HINCRBYFLOAT', session, name, amount) end
    end
    if not one.usd then redis.call('HSETNX', session, 'unpriced', 1) end
  end
end

-- `spent` is a list of { model, jobs, input_tokens, cached_input_tokens, output_tokens, usd? }.
local function add_usage(key, session, spent)
  add_session_usage(session, spent)
  local record = keys.usage(key, today)
  for _, one in ipairs(spent) do
    for _, name in ipairs({ 'jobs', 'input_tokens', 'cached_input_tokens', 'output_tokens' }) do
      if one[name] > 0 then redis.call('HINCRBYFLOAT', record, name .. ':' .. one.model, one[name]) end
    end
    redis.call('HINCRBYFLOAT', record, 'tokens', one.input_tokens + one.output_tokens)
    if one.usd then
      redis.call('HINCRBYFLOAT', record, 'usd:' .. one.model, one.usd)
      redis.call('HINCRBYFLOAT', record, 'usd', one.usd)
    else
      redis.call('HSETNX', record, 'unpriced:' .. one.model, 1)
    end
  end
end

-- Whether the key has used up a daily cap that its last submission named.
local function is_spent(key)
  for name, cap in pairs(read_hash(keys.daily(key)) or {}) do
    if tonumber(redis.call('HGET', keys.usage(key, today), name) or 0) >= tonumber(cap) then return true end
  end
  return false
end
