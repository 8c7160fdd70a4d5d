--[[
  args     key, first, last (days since 1970)
  answers  found { record of a day... }, the last day first
]]
--- @include usage
local days = {}
for day = args.last, args.first, -1 do days[#days + 1] = redis.call('HGETALL', usage_key(args.key, day)) end
return reply('found', days)
