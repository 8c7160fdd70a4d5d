--[[
  Changes a channel's journal, if `owner` still has its lease.
  args     name, owner
  ARGV     2 and on: a field, then its value, or an empty text to remove it
  writes   channelJournal
  replies  done | fenced
]]
if redis.call('HGET', keys.channel(args.name), 'owner') ~= args.owner then return reply('fenced') end

local journal = keys.channelJournal(args.name)
for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', journal, ARGV[i]) else redis.call('HSET', journal, ARGV[i], ARGV[i + 1]) end
end
return reply('done')
