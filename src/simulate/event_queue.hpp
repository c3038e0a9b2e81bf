#pragma once

#include <algorithm>
#include <vector>

namespace ringway::simulate {

/// A heap of times, at most one for each of some numbered things, that can be changed.
class EventQueue {
 public:
  struct Entry {
    double time;
    int thing;
  };

  explicit EventQueue(std::size_t things) : places_(things, kAbsent) {}

  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] const Entry& first() const { return heap_.front(); }

  void set(int thing, double time) {
    if (places_[thing] == kAbsent) {
      places_[thing] = static_cast<int>(heap_.size());
      heap_.emplace_back();
    }
    sift(places_[thing], {time, thing});
  }

  Entry pop() {
    const Entry earliest = heap_.front();
    const Entry last = heap_.back();
    heap_.pop_back();
    if (!heap_.empty()) sift(0, last);
    places_[earliest.thing] = kAbsent;
    return earliest;
  }

 private:
  static constexpr int kAbsent = -1;
  static constexpr int kChildren = 4;

  void put(int place, Entry entry) {
    heap_[place] = entry;
    places_[entry.thing] = place;
  }

  /// Moves the hole at `place` to where the entry belongs, and fills it.
  void sift(int place, Entry entry) {
    for (int parent = 0; place > 0 && entry.time < heap_[parent = (place - 1) / kChildren].time;
         place = parent) {
      put(place, heap_[parent]);
    }
    const int size = static_cast<int>(heap_.size());
    for (int first = 0; (first = (place * kChildren) + 1) < size;) {
      int child = first;
      for (int other = first + 1; other < std::min(size, first + kChildren); ++other) {
        child = heap_[other].time < heap_[child].time ? other : child;
      }
      if (heap_[child].time >= entry.time) break;
      put(place, heap_[child]);
      place = child;
    }
    put(place, entry);
  }

  std::vector<Entry> heap_;
  std::vector<int> places_;
};

}  // namespace ringway::simulate
