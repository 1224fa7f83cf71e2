-- What an event adds to the Redis store, by the rules of `model_store/feed/events.py`.
-- `store.lua` has the keys.

local SITE_CLICK, OWN_IMPRESSION, OWN_CLICK = 1, 2, 3
local COLUMN_OF_KIND, ATTENTION_COLUMN = {[0] = 3, 4, 5, 7}, 6

-- `entry` is the event's id in the stream.
local function decode_event(json, entry)
  local action, reader, article, at, _, id, request_id = unpack(cjson.decode(json))
  local clicked = action == 'click'
  return {entry = entry, reader = reader, article = article, at = at, clicked = clicked,
    id = id ~= cjson.null and id, bucket = math.floor(at / BUCKET) * BUCKET,
    kind = (request_id ~= cjson.null and 2 or 0) + (clicked and 1 or 0)}
end

-- The time is here as well as in the score, since Redis takes far longer to print scores than to
-- give members. The entry's id orders the impressions of one instant.
local function as_shown(event)
  local milliseconds, number = string.match(event.entry, '(%d+)-(%d+)')
  return struct.pack('>dI6I4', event.at, milliseconds, number) .. event.article
end

-- Returns how many such events its reader now has.
local function index_event(event)
  if event.kind == OWN_IMPRESSION then
    call('ZADD', 'shown:' .. event.reader, event.at, as_shown(event))
  end
  return call('HINCRBY', 'tallies:' .. event.reader, event.kind .. event.article, 1)
end

local function unindex_event(event)
  if event.kind == OWN_IMPRESSION then call('ZREM', 'shown:' .. event.reader, as_shown(event)) end
  local key, field = 'tallies:' .. event.reader, event.kind .. event.article
  if call('HINCRBY', key, field, -1) <= 0 then call('HDEL', key, field) end
end

local function sort_by_time(events)
  for place, event in ipairs(events) do event.place = place end
  table.sort(events, function(a, b) return a.at < b.at or a.at == b.at and a.place < b.place end)
end

-- The article that this one was read next after, if there is one.
local function read_before(event)
  local key = 'clicks:' .. event.reader
  local rank = event.click and call('ZRANK', key, event.click)
  if not rank or rank == 0 then return end
  local click, at = unpack(call('ZRANGE', key, rank - 1, rank - 1, 'WITHSCORES'))
  local article = string.sub(click, CLICK_NUMBER_DIGITS + 1)
  return article ~= event.article and event.at - at <= VISIT and article
end

-- Indexes and counts events that are in order of time. Each has its `attention`, and a click has
-- its member of the history as `click`. Returns the rows of counts and of pairs that they added.
local function count_events(events, received_at)
  local counts, moves, row_of, buckets = {}, {}, {}, {}
  local function row(rows, key, empty)
    if not row_of[key] then rows[#rows + 1], row_of[key] = empty, empty end
    return row_of[key]
  end
  for _, event in ipairs(events) do
    local kind, article, bucket = event.kind, event.article, event.bucket
    if index_event(event) <= MOST_PER_READER[kind + 1] and not (kind == SITE_CLICK
        and call('HEXISTS', 'tallies:' .. event.reader, OWN_CLICK .. article) == 1) then
      local count = row(counts, bucket .. ' ' .. article, {bucket, article, 0, 0, 0, 0, 0})
      count[COLUMN_OF_KIND[kind]], buckets[bucket] = count[COLUMN_OF_KIND[kind]] + 1, true
      if kind == OWN_IMPRESSION then
        count[ATTENTION_COLUMN] = count[ATTENTION_COLUMN] + event.attention
      end
      local before = kind == SITE_CLICK and read_before(event)
      if before then
        local empty = {bucket, before, article, 0}
        local pair = row(moves, cjson.encode(empty), empty)
        pair[4] = pair[4] + 1
      end
    end
  end
  for _, count in ipairs(counts) do
    for column, letter in ipairs(COUNT_LETTERS) do
      local amount = count[column + 2]
      if amount > 0 then call('HINCRBY', 'counts:' .. count[1], letter .. count[2], amount) end
    end
  end
  for _, pair in ipairs(moves) do
    call('HINCRBY', 'pairs:' .. pair[1], cjson.encode({pair[2], pair[3]}), pair[4])
  end
  for bucket in pairs(buckets) do
    call('ZADD', 'buckets', bucket, string.format('%d', bucket))
    call('ZADD', 'touched', 'GT', received_at, string.format('%d', bucket))
  end
  return counts, moves
end

