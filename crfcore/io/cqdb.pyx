"""CQDB, the string table in a CRFsuite model file. Offsets count from the start of the chunk.

    0     "CQDB", size, flags, byte-order mark, number of strings, offset of the id array
    24    256 hash tables: (offset, number of slots)
    2072  a record for each string: id, length, bytes that end with NUL
          the tables' slots: (hash, offset of a record), where offset 0 is a free slot
          the id array: the offset of each string's record
"""

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

import numpy as np

cdef enum:
    N_TABLES = 256
    DIRECTORY = 24
    RECORDS = 2072
    BYTE_ORDER_MARK = 0x62445371


cdef inline uint32_t get(const unsigned char[::1] chunk, int64_t place) noexcept:
    cdef uint32_t word
    memcpy(&word, &chunk[place], 4)
    return word


cdef inline void put(unsigned char[::1] chunk, int64_t place, uint32_t word) noexcept:
    memcpy(&chunk[place], &word, 4)


cdef inline uint32_t rotated(uint32_t x, int bits) noexcept:
    return x << bits | x >> (32 - bits)


cdef inline void mix(uint32_t* p, uint32_t* q, uint32_t r, int bits) noexcept:
    p[0] = (p[0] - q[0]) ^ rotated(q[0], bits)
    q[0] += r


cdef inline uint32_t finish(uint32_t p, uint32_t q, int bits) noexcept:
    return (p ^ q) - rotated(q, bits)


cdef uint32_t lookup3(const unsigned char* key, int64_t length) noexcept:
    # Bob Jenkins's hashlittle with seed 0, for a length of at least 1.
    cdef uint32_t[3] block
    cdef uint32_t a = 0xDEADBEEFU + <uint32_t>length, b = a, c = a
    while length > 12:
        memcpy(block, key, 12)
        a, b, c = a + block[0], b + block[1], c + block[2]
        mix(&a, &c, b, 4)
        mix(&b, &a, c, 6)
        mix(&c, &b, a, 8)
        mix(&a, &c, b, 16)
        mix(&b, &a, c, 19)
        mix(&c, &b, a, 4)
        key += 12
        length -= 12
    memset(block, 0, 12)
    memcpy(block, key, length)
    a, b, c = a + block[0], b + block[1], c + block[2]
    c = finish(c, b, 14)
    a = finish(a, c, 11)
    b = finish(b, a, 25)
    c = finish(c, b, 16)
    a = finish(a, c, 4)
    b = finish(b, a, 14)
    return finish(c, b, 24)


def read(const unsigned char[::1] chunk, int64_t n_strings):
    """The strings in order of id, each followed by NUL. The chunk is not trusted."""
    cdef int64_t size = chunk.shape[0]
    if size < RECORDS or get(chunk, 12) != BYTE_ORDER_MARK or get(chunk, 16) != n_strings:
        raise ValueError("a string table's head is wrong")
    cdef int64_t id, place, length, used = 0, id_array = get(chunk, 20)
    if id_array + 4 * n_strings > size:
        raise ValueError("a string table's index lies outside it")
    cdef unsigned char[::1] strings = np.empty(size, np.uint8)
    cdef const unsigned char* text
    cdef uint64_t total = 0
    for id in range(n_strings):
        place = get(chunk, id_array + 4 * id)
        if not RECORDS <= place < size - 8 or get(chunk, place) != id:
            raise ValueError(f"string {id} is not where the index says")
        text, length = &chunk[place + 8], get(chunk, place + 4)
        if not 0 < length <= size - max(place + 8, used) or memchr(text, 0, length) != text + length - 1:
            raise ValueError(f"string {id} has the wrong length")
        memcpy(&strings[used], text, length)
        used += length
        total += <uint64_t>place << 32 | lookup3(text, length)
    if total != sum_of_slots(chunk, 2 * n_strings):  # the nearest thing to a checksum that the format has
        raise ValueError("a string does not match its hash")
    return strings.base[:used]


cdef uint64_t sum_of_slots(const unsigned char[::1] chunk, int64_t slots_left) except? 0:
    cdef int64_t table, slot, start, n_slots
    cdef uint64_t total = 0
    for table in range(N_TABLES):
        start, n_slots = get(chunk, DIRECTORY + 8 * table), get(chunk, DIRECTORY + 8 * table + 4)
        slots_left -= n_slots
        if slots_left < 0 or start + 8 * n_slots > chunk.shape[0]:
            raise ValueError("a hash table lies outside its string table")
        for slot in range(n_slots):
            total += <uint64_t>get(chunk, start + 8 * slot + 4) << 32 | get(chunk, start + 8 * slot)
    return total


def write(const unsigned char[::1] strings):
    """The chunk for strings that are each followed by NUL."""
    cdef const int64_t[::1] ends = np.flatnonzero(np.asarray(strings) == 0).astype(np.int64) + 1
    cdef int64_t n_strings = ends.shape[0], size = RECORDS + strings.shape[0] + 28 * n_strings
    if size > UINT32_MAX:
        raise OverflowError("a string table is limited to 4 GiB")
    cdef unsigned char[::1] chunk = np.zeros(size, np.uint8)
    cdef uint32_t[::1] hashes = np.empty(n_strings, np.uint32)
    cdef int64_t[N_TABLES] starts, n_slots
    cdef int64_t id, table, slot, length, start = 0, place = RECORDS, id_array = size - 4 * n_strings
    memset(n_slots, 0, sizeof(n_slots))
    memcpy(&chunk[0], b"CQDB", 4)
    put(chunk, 4, size)
    put(chunk, 12, BYTE_ORDER_MARK)
    put(chunk, 16, n_strings)
    put(chunk, 20, id_array if n_strings else 0)
    for id in range(n_strings):
        length = ends[id] - start
        put(chunk, id_array + 4 * id, place)
        put(chunk, place, id)
        put(chunk, place + 4, length)
        memcpy(&chunk[place + 8], &strings[start], length)
        hashes[id] = lookup3(&strings[start], length)
        n_slots[hashes[id] % N_TABLES] += 2
        start, place = ends[id], place + 8 + length
    for table in range(N_TABLES):
        starts[table] = place
        put(chunk, DIRECTORY + 8 * table, place if n_slots[table] else 0)
        put(chunk, DIRECTORY + 8 * table + 4, n_slots[table])
        place += 8 * n_slots[table]
    for id in range(n_strings):
        table = hashes[id] % N_TABLES
        slot = (hashes[id] >> 8) % n_slots[table]
        while get(chunk, starts[table] + 8 * slot + 4):
            slot = (slot + 1) % n_slots[table]
        put(chunk, starts[table] + 8 * slot, hashes[id])
        put(chunk, starts[table] + 8 * slot + 4, get(chunk, id_array + 4 * id))
    return chunk.base
