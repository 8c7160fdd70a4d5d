--[[
  Stores a login or a link to one. Past `limit`, the key's oldest of that kind ends.
  args     kind, key, digest, seal, source, seconds, limit
  writes   pass, passes, passSources
  replies  done | no_memory
]]
--- @include memory
-- A key can sign in this often on a full Redis, since the console is where it frees room.
local ALWAYS_ADMITTED = 5

local passes = keys.passes(args.key, args.kind)
redis.call('ZREMRANGEBYSCORE', passes, '-inf', now)
local count = redis.call('ZCARD', passes)
if count >= ALWAYS_ADMITTED and not has_memory(args.key, LIMITS.new_work, 0) then
  return reply('no_memory')
end
if count >= args.limit then
  redis.call('DEL', keys.pass(args.kind, redis.call('ZPOPMIN', passes)[1]))
end

local pass = keys.pass(args.kind, args.digest)
redis.call('HSET', pass, 'key', args.key, 'seal', args.seal, 'source', args.source)
redis.call('HSET', keys.passSources, args.source, args.key)
redis.call('EXPIRE', pass, args.seconds)
redis.call('ZADD', passes, now + args.seconds * 1000, args.digest)
redis.call('EXPIRE', passes, args.seconds)
return reply('done')
