--[[
  Finds a session by name, makes it if a draft is given, and can mark it as used.
  args     key, name, touch?, draft? { id, name, distill, ttl? }
  writes   session, names, sessions; task idle
  replies  found { session } | missing
]]
--- @include session
local id = find_session(args.key, args.name) or (args.draft and create_session(args.key, args.draft))
if not id then return reply('missing') end
if args.touch or (args.draft and args.draft.id == id) then touch_session(id) end
return reply('found', { session = session_view(id) })
