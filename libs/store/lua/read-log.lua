--[[
  Reads entries after an id, up to about a megabyte of them.
  args     job, after
  replies  found { entries } | archived | missing
]]
local STRIDE = 32
local ENOUGH_BYTES = 1048576

if redis.call('EXISTS', keys.log(args.job)) == 0 then
  return reply(redis.call('EXISTS', keys.job(args.job)) == 1 and 'archived' or 'missing')
end
local entries, bytes = {}, 0
repeat
  local from = args.after + #entries
  local some = redis.call('LRANGE', keys.log(args.job), from, from + STRIDE - 1)
  for _, entry in ipairs(some) do
    entries[#entries + 1] = entry
    bytes = bytes + #entry
  end
until #some < STRIDE or bytes >= ENOUGH_BYTES
return reply('found', { entries = entries })
