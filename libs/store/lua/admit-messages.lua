--[[
  Tells whether Redis has room for the messages that a key's channel has been sent.
  args     key, bytes
  writes   holders
  replies  fits | no_memory
]]
--- @include memory
return reply(has_memory(args.key, LIMITS.running, args.bytes) and 'fits' or 'no_memory')
