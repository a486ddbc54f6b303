#include "export/message.h"

struct file_buffer {
    ProtobufCBuffer base;
    FILE *out;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    if (size)
        fwrite_unlocked(bytes, 1, size, ((struct file_buffer *)buffer)->out);
}

void message_write(FILE *out, const void *message)
{
    struct file_buffer buffer = {{append}, out};

    protobuf_c_message_pack_to_buffer(message, &buffer.base);
}
