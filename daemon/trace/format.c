#include "trace/format.h"

#include <zlib.h>

uint32_t chunk_checksum(const struct chunk_header *header, const uint8_t *stored)
{
    size_t skipped = sizeof(header->checksum);
    uLong crc = crc32(0, (const Bytef *)header + skipped, (uInt)(sizeof(*header) - skipped));

    return (uint32_t)crc32(crc, stored, header->stored_size);
}
