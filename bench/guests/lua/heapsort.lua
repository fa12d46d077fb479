-- While loops, integer arithmetic and array writes.
local function sift(heap, root, last)
  local value = heap[root]
  while root * 2 <= last do
    local child = root * 2
    if child < last and heap[child] < heap[child + 1] then child = child + 1 end
    if value >= heap[child] then break end
    heap[root], root = heap[child], child
  end
  heap[root] = value
end
local numbers, state = {}, 42
for i = 1, 250000 do
  state = (state * 1103515245 + 12345) & 0x7fffffff
  numbers[i] = state >> 8
end
for root = #numbers // 2, 1, -1 do sift(numbers, root, #numbers) end
for last = #numbers, 2, -1 do
  numbers[1], numbers[last] = numbers[last], numbers[1]
  sift(numbers, 1, last - 1)
end
print(numbers[1], numbers[#numbers // 2], numbers[#numbers])
