--[[
  Reads the sessions of some keys, newest first.
  args     keys, count, titled?, after? (a session's id or, if there is one key, its name)
  replies  found { sessions }
]]
--- @include merge
--- @include session
local below = args.after and #args.keys == 1 and find_session(args.keys[1], args.after) or args.after or END_OF_IDS
local index = args.titled and keys.titled or keys.sessions
local ranges, views = {}, {}
for i, key in ipairs(args.keys) do ranges[i] = { index = index(key), prefix = '', below = below, above = '' } end
for id in merge(ranges) do
  views[#views + 1] = session_view(id)
  if #views == args.count then break end
end
return reply('found', { sessions = views })
