-- Redis cuts off a subscriber that falls behind, so large entries are announced and not sent.
local MAX_PUBLISHED_BYTES = 32768

-- Adds entries (JSON lines) to a job's log, where an event's id is its place, and tells the readers.
local function append_entries(job, entries)
  if #entries == 0 then return end
  local length, bytes = 0, 0
  for _, entry in ipairs(entries) do
    length = redis.call('RPUSH', log_key(job), entry)
    bytes = bytes + #entry
  end
  local message = tostring(length)
  if bytes <= MAX_PUBLISHED_BYTES then message = message .. '\n' .. table.concat(entries, '\n') end
  redis.call('PUBLISH', 'errand:events:' .. job, message)
end

-- Makes whoever holds a job ask Redis how it stands.
local function nudge(job) redis.call('PUBLISH', 'errand:nudges', job) end
