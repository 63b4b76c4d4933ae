"""A hash table that numbers strings: attribute names, without a Python object for each."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcpy, memset

from crfcore._kernels.simd cimport prefetch
from crfcore.features.buffer cimport Buffer, extend, put_bytes, put_int64, put_str

import numpy as np

cdef object frombuffer = np.frombuffer
cdef uint64_t PLACE = (1ULL << 40) - 1
cdef unsigned char[48] MASKS = [255] * 24 + [0] * 24

cdef enum:
    HEADER = 8  # bytes before a record's text
    WORDS = 24  # bytes that are hashed or compared at a time
    BURST = 256  # keys whose lookups overlap


# Most keys have at most three words. Reading three whatever the length, which every Buffer allows, saves the
# branches that no processor could predict. Words are little-endian.

cdef inline uint64_t word_at(const char* text, int number) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, text + 8 * number, 8)
    return word


cdef inline const char* mask_for(Py_ssize_t length) noexcept nogil:
    # Three words, with ones in the first `length` bytes.
    return <const char*>MASKS + WORDS - min(length, <Py_ssize_t>WORDS)


cdef inline uint64_t mixed(uint64_t h, uint64_t word) noexcept nogil:
    h = (h ^ word) * 0x9E3779B97F4A7C15ULL
    return h << 32 | h >> 32


cdef inline uint64_t mixed_with(uint64_t h, const char* text, Py_ssize_t length) noexcept nogil:
    cdef const char* mask = mask_for(length)
    cdef int j
    for j in range(3):
        h = mixed(h, word_at(text, j) & word_at(mask, j))
    return h


cdef inline uint64_t hash_of(const char* key, Py_ssize_t length) noexcept nogil:
    cdef uint64_t h = mixed_with(<uint64_t>length << 56, key, length)
    while length > WORDS:
        key += WORDS
        length -= WORDS
        h = mixed_with(h, key, length)
    h *= 0x9E3779B97F4A7C15ULL
    return h ^ h >> 32


cdef inline uint64_t difference_of(const char* one, const char* other, Py_ssize_t length) noexcept nogil:
    cdef const char* mask = mask_for(length)
    cdef uint64_t difference = 0
    cdef int j
    for j in range(3):
        difference |= (word_at(one, j) ^ word_at(other, j)) & word_at(mask, j)
    return difference


cdef inline bint holds(const char* record, const char* key, Py_ssize_t length) noexcept nogil:
    cdef uint64_t difference = (<const int32_t*>record)[1] ^ length
    difference |= difference_of(record + HEADER, key, length)
    while length > WORDS and not difference:
        record += WORDS
        key += WORDS
        length -= WORDS
        difference = difference_of(record + HEADER, key, length)
    return not difference


cdef void release(Table* table) noexcept nogil:
    free(table.records.data)
    free(table.places.data)
    free(table.slots)
    memset(table, 0, sizeof(Table))


cdef const char* string_at(const Table* table, Py_ssize_t id, Py_ssize_t* length) noexcept nogil:
    cdef const char* record = table.records.data + (<int64_t*>table.places.data)[id]
    length[0] = (<const int32_t*>record)[1]
    return record + HEADER


cdef int make_room(Table* table, Py_ssize_t extra) except -1 nogil:
    # Keeps the table at most half full.
    cdef uint64_t h, i, n_slots = 64
    cdef Py_ssize_t id, length
    cdef const char* key
    if <uint64_t>(2 * (table.size + extra)) <= table.mask:
        return 0
    while n_slots <= <uint64_t>(2 * (table.size + extra)):
        n_slots *= 2
    cdef uint64_t* slots = <uint64_t*>calloc(n_slots, sizeof(uint64_t))
    if slots == NULL:
        with gil:
            raise MemoryError
    free(table.slots)
    table.slots, table.mask = slots, n_slots - 1
    for id in range(table.size):
        key = string_at(table, id, &length)
        h = hash_of(key, length)
        i = h & table.mask
        while slots[i]:
            i = (i + 1) & table.mask
        slots[i] = h & ~PLACE | ((<int64_t*>table.places.data)[id] + 1)
    return 0


cdef int32_t insert(
    Table* table, uint64_t slot, uint64_t h, const char* key, Py_ssize_t length,
) except -2 nogil:
    cdef Py_ssize_t place = table.records.size
    if table.size == INT32_MAX or length > INT32_MAX:
        with gil:
            raise ValueError(f"there can be at most {INT32_MAX} attributes, of at most as many bytes")
    cdef char* record = extend(&table.records, HEADER + (length + 3) // 4 * 4)
    (<int32_t*>record)[0], (<int32_t*>record)[1] = table.size, length
    memcpy(record + HEADER, key, length)
    put_int64(&table.places, place)
    table.slots[slot] = h & ~PLACE | (place + 1)
    table.size += 1
    return table.size - 1


cdef inline int32_t probe(
    Table* table, uint64_t h, const char* key, Py_ssize_t length, bint add,
) except -2 nogil:
    cdef uint64_t i = h & table.mask
    cdef const char* record
    while table.slots[i]:
        if (table.slots[i] ^ h) <= PLACE:
            record = table.records.data + (table.slots[i] & PLACE) - 1
            if holds(record, key, length):
                return (<const int32_t*>record)[0]
        i = (i + 1) & table.mask
    return insert(table, i, h, key, length) if add else -1


cdef int32_t find(Table* table, const char* key, Py_ssize_t length, bint add) except -2 nogil:
    # The id of a key that lies in a Buffer; -1 if it is absent and not to be added.
    if add:
        make_room(table, 1)
    return probe(table, hash_of(key, length), key, length, add) if table.slots != NULL else -1


cdef Py_ssize_t guess_all(
    const Table* table, const char* text, const int64_t* bounds, const uint64_t* hashes, Py_ssize_t n,
    bint add, int32_t* ids, int32_t* doubtful,
) noexcept nogil:
    # Settles the keys for which two slots are enough, without a branch on what they hold. Lists the others,
    # and returns their number. The table must not be empty.
    cdef const char* records[BURST]
    cdef const uint64_t* slots = table.slots
    cdef const char* data = table.records.data
    cdef uint64_t h, slot, mask = table.mask, place = PLACE
    cdef Py_ssize_t k, n_missed = 0, n_doubtful = 0
    cdef bint found
    for k in range(n):
        h = hashes[k]
        slot = slots[(h + ((slots[h & mask] ^ h) > place)) & mask]
        records[k] = data + (slot & place) - (slot != 0)
        prefetch(records[k])
        prefetch(records[k] + HEADER + WORDS - 1)
    for k in range(n):
        found = holds(records[k], text + bounds[k], bounds[k + 1] - bounds[k])
        ids[k] = (<const int32_t*>records[k])[0]
        doubtful[n_missed] = k
        n_missed += not found
    if add:
        return n_missed
    for k in doubtful[:n_missed]:  # a free slot shows that a key is absent
        ids[k], h = -1, hashes[k]
        doubtful[n_doubtful] = k
        n_doubtful += (slots[h & mask] != 0) & (slots[(h + 1) & mask] != 0)
    return n_doubtful


cdef int find_all(Table* table, Keys* keys, int32_t* ids, bint add) except -1 nogil:
    # `find` for each of the keys, which it clears.
    cdef uint64_t[BURST] hashes
    cdef int64_t[BURST + 1] bounds
    cdef int32_t[BURST] doubtful
    cdef Py_ssize_t i, k, n, done = 0, total = keys.ends.size // 8
    cdef const int64_t* ends = <int64_t*>keys.ends.data
    cdef const char* text = keys.text.data
    cdef const uint64_t* slots
    cdef uint64_t mask
    bounds[0] = 0
    while done < total:
        if table.size == 0:
            ids[done] = find(table, text + bounds[0], ends[done] - bounds[0], add)
            bounds[0] = ends[done]
            done += 1
            continue
        n = min(<Py_ssize_t>BURST, total - done)
        if add:
            make_room(table, n)
        slots, mask = table.slots, table.mask
        for k in range(n):
            bounds[k + 1] = ends[done + k]
            hashes[k] = hash_of(text + bounds[k], bounds[k + 1] - bounds[k])
            prefetch(slots + (hashes[k] & mask))
        for i in range(guess_all(table, text, bounds, hashes, n, add, ids + done, doubtful)):
            k = doubtful[i]
            ids[done + k] = probe(table, hashes[k], text + bounds[k], bounds[k + 1] - bounds[k], add)
        bounds[0] = bounds[n]
        done += n
    keys.text.size = keys.ends.size = 0
    return 0


@cython.final
@cython.internal
cdef class Memory:
    cdef Buffer buffer

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.buffer.data, self.buffer.size, False, flags)

    def __dealloc__(self):
        free(self.buffer.data)


cdef object to_array(Buffer* buffer, object dtype):
    # Hands the buffer's memory over to an array.
    cdef Memory memory = Memory.__new__(Memory)
    extend(buffer, 0)
    memory.buffer, buffer[0] = buffer[0], Buffer(NULL, 0, 0)
    return frombuffer(memory, dtype)


@cython.final
cdef class StringTable:
    """Distinct strings, numbered in order. `packed` holds each as UTF-8 followed by a NUL."""

    def __init__(self, const unsigned char[::1] packed=b""):
        cdef Py_ssize_t n = 0, size = packed.shape[0]
        if size and packed[size - 1]:
            raise ValueError("the last attribute name is cut short")
        cdef const char* start = <const char*>&packed[0]
        cdef const char* stop = start + size
        cdef const char* end
        cdef int32_t[1024] ids
        cdef Keys keys = Keys(Buffer(NULL, 0, 0), Buffer(NULL, 0, 0))
        make_room(&self.table, size - np.count_nonzero(packed))
        try:
            while start < stop:
                end = <const char*>memchr(start, 0, stop - start)
                put_bytes(&keys.text, start, end - start)
                put_int64(&keys.ends, keys.text.size)
                start = end + 1
                n += 1
                if n % 1024 == 0 or start == stop:
                    find_all(&self.table, &keys, ids, True)
        finally:
            free(keys.text.data)
            free(keys.ends.data)
        if n != self.table.size:
            raise ValueError("an attribute name occurs twice")

    def __dealloc__(self):
        release(&self.table)

    def __len__(self):
        return self.table.size

    def __reduce__(self):
        return StringTable, (self.pack(),)

    def __getitem__(self, Py_ssize_t id):
        cdef Py_ssize_t length
        if not 0 <= id < self.table.size:
            raise IndexError(id)
        cdef const char* name = string_at(&self.table, id, &length)
        return name[:length].decode("utf-8", "surrogateescape")

    def ids(self, names, bint add=False):
        """The id of each str; -1 for one that is absent and not to be added."""
        cdef Memory text = Memory.__new__(Memory)
        found = []
        for name in names:
            text.buffer.size = 0
            put_str(&text.buffer, <str?>name)
            found.append(find(&self.table, text.buffer.data, text.buffer.size, add))
        return np.array(found, np.int32)

    def pack(self, const unsigned char[::1] keep=None):
        """The strings, or those that a mask keeps, as the constructor takes them."""
        cdef Memory packed = Memory.__new__(Memory)
        cdef Py_ssize_t id, length
        cdef const char* name
        for id in range(self.table.size):
            if keep is None or keep[id]:
                name = string_at(&self.table, id, &length)
                put_bytes(&packed.buffer, name, length)
                extend(&packed.buffer, 1)[0] = 0
        return to_array(&packed.buffer, np.uint8)

    def starting_with(self, list prefixes):
        """A row (id, k) for each string that starts with prefixes[k], by id."""
        cdef StringTable distinct = StringTable()
        numbers = distinct.ids(prefixes, True)
        cdef const int64_t[::1] members = np.argsort(numbers, kind="stable").astype(np.int64)
        cdef const int64_t[::1] bounds = np.append(0, np.bincount(numbers)).cumsum(dtype=np.int64)
        cdef const int64_t[::1] sizes = np.array(sorted({len(p.encode()) for p in prefixes}), np.int64)
        cdef Memory rows = Memory.__new__(Memory)
        cdef Py_ssize_t id, i, k, number, length
        cdef const char* name
        cdef int32_t* row
        with nogil:
            for id in range(self.table.size):
                name = string_at(&self.table, id, &length)
                for i in range(sizes.shape[0]):
                    number = find(&distinct.table, name, sizes[i], False) if sizes[i] <= length else -1
                    if number >= 0:
                        for k in range(bounds[number], bounds[number + 1]):
                            row = <int32_t*>extend(&rows.buffer, 8)
                            row[0], row[1] = id, members[k]
        return to_array(&rows.buffer, np.int32).reshape(-1, 2)
