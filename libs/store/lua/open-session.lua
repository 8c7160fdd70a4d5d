--[[
  Finds a session by name, makes it if a draft is given, and can mark it as used.
  args     key, name, touch?, draft? { id, name, distill, ttl?, title?, from? }
  writes   session, names, sessions, titled, holders; task idle
  replies  found { session } | missing | no_memory | what include/copy.lua replies
]]
--- @include copy
--- @include memory
--- @include session
local id = find_session(args.key, args.name)
if args.draft and args.draft.id ~= id then
  if not id and not has_memory(args.key, LIMITS.new_work, 0) then return reply('no_memory') end
  local pending = await_copy(args.key, args.draft)
  if pending then return pending end
  id = id or create_session(args.key, args.draft)
end
if not id then return reply('missing') end
if args.touch or (args.draft and args.draft.id == id) then touch_session(id) end
return reply('found', { session = session_view(id) })
