--[[
  Lets a request pass unless the key has made `limit` of them in the last minute.
  args     key, limit, id (of this request)
  writes   requests
  replies  passed | limited { wait_ms }
]]
local MINUTE_MS = 60000

local requests = keys.requests(args.key)
redis.call('ZREMRANGEBYSCORE', requests, '-inf', now - MINUTE_MS)
local excess = redis.call('ZCARD', requests) - args.limit
if excess >= 0 then
  return reply('limited', { wait_ms = redis.call('ZRANGE', requests, excess, excess, 'WITHSCORES')[2] + MINUTE_MS - now })
end
redis.call('ZADD', requests, now, args.id)
redis.call('PEXPIRE', requests, MINUTE_MS)
return reply('passed')
