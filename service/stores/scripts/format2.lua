-- One page of the step from format 1 to 2. Format 1 counted every event, and as the site's. Each
-- stored event is taken out of its count, and counted anew. What is left of a count is from events
-- that are gone.
--
-- ARGV: the place at which the caller takes the step to be, then the attention of each event in
-- the page after it. Returns the place now, or nothing once the step is done.

if is_being_filled() then return redis.error_reply('FILLING now') end
if call('HGET', 'meta', 'format') ~= '1' then return end
call('SET', 'filling', FENCE)
local place = call('HGET', 'meta', 'recounted') or '0-0'
if place ~= ARGV[1] then return place end

local entries = call('XRANGE', 'events', '(' .. place, '+', 'COUNT', math.max(#ARGV - 1, 1))
if #entries == 0 then
  call('UNLINK', 'changes')
  call('HDEL', 'meta', 'recounted')
  call('HSET', 'meta', 'format', 2)
  return
end
if #ARGV == 1 then return place end

local function find_click(event)
  local clicks = call('ZRANGE', 'clicks:' .. event.reader, event.at, event.at, 'BYSCORE')
  for _, click in ipairs(clicks) do
    if string.sub(click, CLICK_NUMBER_DIGITS + 1) == event.article then return click end
  end
end

-- The events that were received together are counted together, as `add_events` does.
local batch = {}
for i, entry in ipairs(entries) do
  local received_at, event = entry[2][2], decode_event(entry[2][4], entry[1])
  local key, field = 'counts:' .. event.bucket, (event.clicked and 'c' or 'i') .. event.article
  if call('HINCRBY', key, field, -1) <= 0 then call('HDEL', key, field) end
  event.attention = tonumber(ARGV[i + 1])
  event.click = event.kind == SITE_CLICK and find_click(event)
  batch[#batch + 1] = event
  if i == #entries or entries[i + 1][2][2] ~= received_at then
    sort_by_time(batch)
    count_events(batch, received_at)
    batch = {}
  end
end
call('HSET', 'meta', 'recounted', entries[#entries][1])
return entries[#entries][1]
