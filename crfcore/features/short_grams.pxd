# The grams of up to eight bytes, as most are, by their bytes as one number. Text holds no NUL, so zeros can
# fill it up. In this cuckoo table a key has two possible slots, so a look-up needs no loop and no branch.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from crfcore._kernels.simd cimport prefetch
from crfcore.features.strings cimport Table, string_at

cdef enum:
    SHORT = 8  # bytes

cdef packed struct Slot:
    uint64_t key
    int32_t number  # the gram's plus 1, or 0 in a free slot

cdef struct Probe:
    uint64_t key
    const Slot* first
    const Slot* second

cdef struct ShortGrams:
    Slot* slots  # NULL where there is no table
    uint64_t n_slots
    uint64_t seed


cdef inline uint64_t short_key(const char* text, Py_ssize_t size) noexcept nogil:
    # Of text in a Buffer. Any longer text gives its first eight bytes.
    cdef uint64_t key
    memcpy(&key, text, 8)
    return key if size >= 8 else key & (1ULL << 8 * size) - 1


cdef inline uint64_t scattered(const ShortGrams* table, uint64_t key) noexcept nogil:
    key = (key ^ table.seed) * 0x9E3779B97F4A7C15ULL
    return (key ^ key >> 32) * 0xD6E8FEB86659FD93ULL


cdef inline Slot* slot_for(const ShortGrams* table, uint32_t half) noexcept nogil:
    return table.slots + (half * table.n_slots >> 32)


cdef inline Probe probe_for(const ShortGrams* table, uint64_t key) noexcept nogil:
    cdef uint64_t halves = scattered(table, key)
    cdef Probe probe = Probe(key, slot_for(table, halves), slot_for(table, halves >> 32))
    prefetch(probe.first)
    prefetch(probe.second)
    return probe


cdef inline int32_t short_number(Probe probe) noexcept nogil:
    # The gram's number plus 1, or 0.
    cdef int32_t first = probe.first.number & -<int32_t>(probe.first.key == probe.key)
    return first | probe.second.number & -<int32_t>(probe.second.key == probe.key)


cdef inline bint settle(ShortGrams* table, Slot homeless) noexcept nogil:
    cdef uint64_t halves = scattered(table, homeless.key)
    cdef Slot* slot = slot_for(table, halves)
    cdef Slot evicted
    for _ in range(200):
        evicted = slot[0]
        slot[0] = homeless
        if evicted.number == 0:
            return True
        homeless = evicted
        halves = scattered(table, homeless.key)
        slot = slot_for(table, halves >> 32 if slot == slot_for(table, halves) else halves)
    return False


cdef inline void index_short_grams(ShortGrams* table, const Table* grams) noexcept nogil:
    # A seed seldom fails. If many do, there is no table, and `grams` serves for all.
    cdef Py_ssize_t gram, size, attempt, n_short = 0
    cdef const char* text
    for gram in range(grams.size):
        string_at(grams, gram, &size)
        n_short += size <= SHORT
    table.n_slots = min(5 * n_short // 2 + 64, 0xFFFFFFFFLL)
    for attempt in range(10):
        table.seed = attempt * 0x2545F4914F6CDD1DULL
        table.slots = <Slot*>calloc(table.n_slots, sizeof(Slot))
        if table.slots == NULL:
            return
        for gram in range(grams.size):
            text = string_at(grams, gram, &size)
            if size <= SHORT and not settle(table, Slot(short_key(text, size), gram + 1)):
                break
        else:
            return
        free(table.slots)
        table.slots = NULL
