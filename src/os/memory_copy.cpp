#include "pysample/os/memory_copy.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

namespace pysample::os {
namespace {

// The smallest page size. On a kernel with larger pages it is just the unit of copying.
constexpr std::size_t kPage = 4096;
// Room for some 20,000 Python frames in the CPython versions with the largest frames. Reads of
// further pages go to the live process every time.
constexpr std::size_t kMaxPages = 2048;
// A page leaves the plan after this many samples without a read. Copying a needless page costs
// about a fifth as much as the extra system call for a missing page.
constexpr std::uint32_t kForgetAfterSamples = 8;
// The wanted part of a page is rounded out to this many bytes, because neighbouring objects are
// likely to be read next.
constexpr std::size_t kGranule = 256;
// Copying a gap of this size is cheaper than pinning the next page separately.
constexpr std::size_t kJoinGap = 2048;
// Bounds the size of a CachedMemory.
constexpr std::size_t kCachedPages = 64;

Address start_of(const iovec& transfer) { return reinterpret_cast<Address>(transfer.iov_base); }

// Where in the first page of `buffer` the bytes from `source` should go. Some processors copy
// several times more slowly when source and target lie at nearly the same place in their pages, and
// all copy fastest when the two lie at the same place in their cache lines.
std::byte* place_for(Address source, std::byte* buffer) {
  return buffer + (source + kPage / 2 - reinterpret_cast<Address>(buffer)) % kPage;
}

// Calls read(address, target, size) for each page that the range touches, until one fails.
template <typename ReadInPage>
std::size_t read_by_page(Address address, void* target, std::size_t size, ReadInPage read) {
  std::size_t done = 0;
  while (done < size) {
    const std::size_t part = std::min(size - done, kPage - (address + done) % kPage);
    if (!read(address + done, static_cast<std::byte*>(target) + done, part)) break;
    done += part;
  }
  return done;
}

}  // namespace

MemoryCopy::MemoryCopy()
    : slots_(new std::byte[(kMaxPages + 1) * kPage]),
      stack_bytes_(new std::byte[kMaxStackBytes + kPage]) {}

std::byte* MemoryCopy::slot(const ReadPlan::Page& page) const {
  return place_for(page.base, slots_.get()) + page.slot * kPage;
}

void MemoryCopy::add_transfer(Address address, std::byte* target, std::size_t size) {
  local_.push_back({target, size});
  remote_.push_back({reinterpret_cast<void*>(address), size});  // NOLINT(*-int-to-ptr)
}

void MemoryCopy::add_transfers(Memory& live, ReadPlan& plan) {
  live_ = &live;
  plan_ = &plan;
  local_.clear();
  remote_.clear();
  std::erase_if(plan.pages_, [](auto& page) { return page.unused_for > kForgetAfterSamples; });

  std::uint32_t next_slot = 0;
  Address previous_end = 0;
  for (ReadPlan::Page& page : plan.pages_) {
    page.slot = next_slot++;
    page.copied_from = page.wanted_from;
    page.copied_to = page.wanted_to;
    ++page.unused_for;
    const Address start = page.base + page.copied_from;
    const Address end = page.base + page.copied_to;
    if (!remote_.empty() && start - previous_end <= kJoinGap) {
      local_.back().iov_len = remote_.back().iov_len += end - previous_end;
    } else {
      add_transfer(start, slot(page) + page.copied_from, end - start);
    }
    previous_end = end;
  }
}

void MemoryCopy::take_backwards(Memory& live, ReadPlan& plan) {
  add_transfers(live, plan);
  std::ranges::reverse(local_);
  std::ranges::reverse(remote_);
  transfer_all(0);
  stack_ = {};
}

void MemoryCopy::take(Memory& live, ReadPlan& plan, Range stack, Address probe) {
  add_transfers(live, plan);
  const std::size_t stack_size = std::min(stack.size(), kMaxStackBytes);
  std::byte* const stack_bytes = place_for(stack.start, stack_bytes_.get());
  if (stack_size > 0) add_transfer(stack.start, stack_bytes, stack_size);
  const std::size_t stack_index = remote_.size() - 1;
  probed_ = 0;
  if (probe != 0) add_transfer(probe, reinterpret_cast<std::byte*>(&probed_), sizeof probed_);
  const std::size_t arrived = transfer_all(stack_index);
  stack_ = {stack.start, {stack_bytes, stack_size > 0 ? arrived : 0}};
}

// Returns how many bytes arrived of the transfer with the index `measured`. The kernel gives up at
// the first unreadable page, so the call is repeated for the transfers after the failed one.
std::size_t MemoryCopy::transfer_all(std::size_t measured) {
  std::size_t arrived = 0;
  for (std::size_t next = 0; next < remote_.size();) {
    const std::size_t end = std::min<std::size_t>(remote_.size(), next + IOV_MAX);
    std::size_t left =
        live_->read_pieces({&local_[next], end - next}, {&remote_[next], end - next});
    for (; next < end && left >= remote_[next].iov_len; ++next) {
      left -= remote_[next].iov_len;
      if (next == measured) arrived = remote_[next].iov_len;
    }
    if (next < end) {
      if (next == measured) arrived = left;
      const iovec& failed = remote_[next++];
      forget({start_of(failed) + left, start_of(failed) + failed.iov_len});
    }
  }
  return arrived;
}

void MemoryCopy::forget(Range unreadable) {
  for (ReadPlan::Page& page : plan_->pages_) {
    if (page.base + kPage > unreadable.start && page.base < unreadable.end) {
      page.copied_from = page.copied_to = 0;
      page.unused_for = kForgetAfterSamples + 1;
    }
  }
}

ReadPlan::Page* MemoryCopy::page_at(Address base) {
  auto& pages = plan_->pages_;
  if (last_page_ < pages.size() && pages[last_page_].base == base) return &pages[last_page_];
  auto page = std::partition_point(pages.begin(), pages.end(),
                                   [base](const auto& other) { return other.base < base; });
  if (page == pages.end() || page->base != base) {
    if (pages.size() == kMaxPages) return nullptr;
    const auto free_slot = static_cast<std::uint32_t>(pages.size());
    page = pages.insert(page, {base, kPage, 0, 0, 0, free_slot, kForgetAfterSamples + 1});
  }
  last_page_ = static_cast<std::size_t>(page - pages.begin());
  return &*page;
}

bool MemoryCopy::read_in_page(Address address, std::byte* target, std::size_t size) {
  const std::size_t from = address % kPage;
  const std::size_t to = from + size;
  ReadPlan::Page* page = page_at(address - from);
  if (page == nullptr || from < page->copied_from || to > page->copied_to) {
    ++misses_;
    if (page == nullptr) return live_->read(address, target, size);
    if (!live_->read(page->base, slot(*page), kPage)) return false;
    page->copied_from = 0;
    page->copied_to = kPage;
  }
  page->wanted_from = std::min<std::uint16_t>(page->wanted_from, from / kGranule * kGranule);
  page->wanted_to =
      std::max<std::uint16_t>(page->wanted_to, (to + kGranule - 1) / kGranule * kGranule);
  page->unused_for = 0;
  std::memcpy(target, slot(*page) + from, size);
  return true;
}

std::size_t MemoryCopy::read_some(Address address, void* target, std::size_t size) {
  if (stack_.range().contains(address) && size <= stack_.range().end - address) {
    std::memcpy(target, &stack_.bytes[address - stack_.start], size);
    return size;
  }
  return read_by_page(address, target, size, [this](Address at, std::byte* to, std::size_t part) {
    return read_in_page(at, to, part);
  });
}

std::size_t CachedMemory::read_some(Address address, void* target, std::size_t size) {
  if (size > kPage) return source_.read_some(address, target, size);
  return read_by_page(address, target, size, [this](Address at, std::byte* to, std::size_t part) {
    const Address base = at - at % kPage;
    auto page = std::find_if(pages_.rbegin(), pages_.rend(),
                             [base](const auto& other) { return other.first == base; });
    if (page == pages_.rend()) {
      if (pages_.size() == kCachedPages) pages_.erase(pages_.begin());
      pages_.emplace_back(base, source_.bytes(base, kPage));
    } else if (page != pages_.rbegin()) {
      // The next read is most likely of the same page, and then finds it first.
      std::swap(*page, pages_.back());
    }
    const std::string& bytes = pages_.back().second;
    if (bytes.size() != kPage) return false;
    std::memcpy(to, bytes.data() + at % kPage, part);
    return true;
  });
}

}  // namespace pysample::os
