--[[
  A key's job ids, newest first. Ids sort by time, so `after` need not exist any more.
  args     key, count, after?, status?, session? (a name)
  answers  found { id... }
]]
--- @include session
local index = api_key(args.key, args.status or 'jobs')
if args.session then index = session_key(find_session(args.key, args.session) or '', 'jobs') end

local ids, before = {}, args.after and '(' .. args.after or '+'
repeat
  local some = redis.call('ZREVRANGEBYLEX', index, before, '-', 'LIMIT', 0, args.count)
  for _, id in ipairs(some) do
    if #ids < args.count and (not args.status or redis.call('HGET', job_key(id), 'status') == args.status) then
      ids[#ids + 1] = id
    end
    before = '(' .. id
  end
until #some < args.count or #ids == args.count
return reply('found', ids)
