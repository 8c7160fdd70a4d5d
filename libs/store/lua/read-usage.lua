--[[
  Reads a key's usage, the last day first.
  args     key, first, last (days since 1970)
  replies  found { days }
]]
local days = {}
for day = args.last, args.first, -1 do days[#days + 1] = redis.call('HGETALL', keys.usage(args.key, day)) end
return reply('found', { days = days })
