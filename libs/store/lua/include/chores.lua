--[[
  Chores are webhooks, distillations, ticks, live diffs and transcriptions. They wait in a tree, and
  are named by their path
  in it: `queue:key:…:id`. Each group on the way is a sorted set of its members, by the time at which they
  may next be served. One that was served goes to the back, so the members of every group take turns.
  In the scripts' headers, "chores" stands for the keys chore, choreGroup and choreCounts.
]]
local function parent(name) return string.match(name, '^(.+):[^:]*$') end

-- Returns the groups above a chore, from its key's inwards. The queue itself is left out.
local function list_groups(chore)
  local groups = {}
  local group = parent(chore)
  while parent(group) do
    table.insert(groups, 1, group)
    group = parent(group)
  end
  return groups
end

-- Gives each group above a chore its time again. A group keeps its place, unless it was just served.
local function reorder(chore, was_served)
  local groups = list_groups(chore)
  for depth = #groups, 1, -1 do
    local group = groups[depth]
    local above = keys.choreGroup(parent(group))
    local first_due = redis.call('ZRANGE', keys.choreGroup(group), 0, 0, 'WITHSCORES')[2]
    if first_due then
      local place = was_served and now or math.min(now, redis.call('ZSCORE', above, group) or now)
      local paused_until = redis.call('GET', keys.chorePause(group)) or 0
      redis.call('ZADD', above, math.max(first_due, place, paused_until), group)
    else
      redis.call('ZREM', above, group)
    end
  end
end

local function schedule_chore(chore, at, was_served)
  redis.call('ZADD', keys.choreGroup(parent(chore)), at, chore)
  reorder(chore, was_served)
end

local function count_chore(chore, change)
  for _, group in ipairs(list_groups(chore)) do
    if redis.call('HINCRBY', keys.choreCounts, group, change) <= 0 then
      redis.call('HDEL', keys.choreCounts, group)
    end
  end
end

local function remove_chore(chore)
  redis.call('DEL', keys.chore(chore))
  redis.call('ZREM', keys.choreGroup(parent(chore)), chore)
  count_chore(chore, -1)
  reorder(chore)
end
