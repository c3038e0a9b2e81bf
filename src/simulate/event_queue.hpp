// The priority queue of the event loop.
#pragma once

#include <algorithm>
#include <vector>

namespace ringway::simulate {

/// A 4-ary heap with at most one event for each id. Unlike in `std::priority_queue`, the time of an
/// event can be changed.
class EventQueue {
 public:
  struct Event {
    double time;
    int id;
  };

  /// The ids go from 0 to `ids - 1`.
  explicit EventQueue(std::size_t ids) : places_(ids, kAbsent) {}

  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] const Event& first() const { return heap_.front(); }

  /// Adds an event, or moves the event that the id already has.
  void set(int id, double time) {
    if (places_[id] == kAbsent) {
      places_[id] = static_cast<int>(heap_.size());
      heap_.emplace_back();
    }
    sift(places_[id], {time, id});
  }

  Event pop() {
    const Event earliest = heap_.front();
    const Event last = heap_.back();
    heap_.pop_back();
    if (!heap_.empty()) sift(0, last);
    places_[earliest.id] = kAbsent;
    return earliest;
  }

 private:
  static constexpr int kAbsent = -1;
  static constexpr int kChildren = 4;

  void put(int place, Event event) {
    heap_[place] = event;
    places_[event.id] = place;
  }

  /// Moves the hole at `place` to where `event` belongs, and puts `event` there.
  void sift(int place, Event event) {
    for (int parent = 0; place > 0 && event.time < heap_[parent = (place - 1) / kChildren].time;
         place = parent) {
      put(place, heap_[parent]);
    }
    const int size = static_cast<int>(heap_.size());
    for (int first = 0; (first = (place * kChildren) + 1) < size;) {
      int child = first;
      for (int other = first + 1; other < std::min(size, first + kChildren); ++other) {
        child = heap_[other].time < heap_[child].time ? other : child;
      }
      if (heap_[child].time >= event.time) break;
      put(place, heap_[child]);
      place = child;
    }
    put(place, event);
  }

  std::vector<Event> heap_;
  std::vector<int> places_;
};

}  // namespace ringway::simulate
