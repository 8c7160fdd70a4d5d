--[[
  Reads a key's job ids, newest first. Ids sort by time, so `after` need not exist any more.
  args     key, count, after?, status?, session? (a name)
  replies  found { ids }
]]
--- @include session
local index = args.status and keys.status(args.key, args.status) or keys.jobs(args.key)
if args.session then index = keys.history(find_session(args.key, args.session) or '') end

local ids, before = {}, args.after and '(' .. args.after or '+'
repeat
  local some = redis.call('ZREVRANGEBYLEX', index, before, '-', 'LIMIT', 0, args.count)
  for _, id in ipairs(some) do
    if #ids < args.count and (not args.status or redis.call('HGET', keys.job(id), 'status') == args.status) then
      ids[#ids + 1] = id
    end
    before = '(' .. id
  end
until #some < args.count or #ids == args.count
return reply('found', { ids = ids })
