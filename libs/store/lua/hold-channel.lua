--[[
  Takes, keeps or gives up the lease of a channel, and notes how the channel is doing. A lease that
  has run out stays its owner's until another takes it, so an outage of Redis need not end it.
  args     name, owner, lease_ms, wish: take, keep, release, or decline (which only tells why this
           worker cannot run a channel that nobody holds)
  ARGV     2: the channel's status
  writes   channel, channels, channelJournal (its expiry)
  replies  done | taken (by another)
]]
-- What a channel had not sent is kept for this long after a worker last had it in its config.
local KEPT_SECONDS = 30 * 86400

local lease = keys.channel(args.name)
local owner, ends_at = unpack(redis.call('HMGET', lease, 'owner', 'ends_at'))
local is_free = not owner or tonumber(ends_at) <= now
local is_newcomer = args.wish == 'take' or args.wish == 'decline'
if owner ~= args.owner and not (is_newcomer and is_free) then return reply('taken') end

if args.wish == 'release' then
  redis.call('DEL', lease)
  redis.call('ZREM', keys.channels, args.name)
  return reply('done')
end
if args.wish ~= 'decline' then redis.call('HSET', lease, 'owner', args.owner, 'ends_at', now + args.lease_ms) end
redis.call('HSET', lease, 'status', ARGV[2])
redis.call('EXPIRE', lease, KEPT_SECONDS)
redis.call('EXPIRE', keys.channelJournal(args.name), KEPT_SECONDS)
redis.call('ZREMRANGEBYSCORE', keys.channels, '-inf', now)
redis.call('ZADD', keys.channels, now + args.lease_ms, args.name)
return reply('done')
