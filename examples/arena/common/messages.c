#include "common/messages.h"

#include "common/text.h"
#include "replica/varint.h"

/* One description of each message serves both ways: it reads if `from` is set, or else writes. */
struct codec {
    struct source *from;
    struct sink *to;
};

static void code_unsigned(struct codec codec, uint32_t *number)
{
    if (codec.from)
        *number = get_unsigned(codec.from);
    else
        put_unsigned(codec.to, *number);
}

static void code_signed(struct codec codec, int32_t *number)
{
    if (codec.from)
        *number = get_signed(codec.from);
    else
        put_signed(codec.to, *number);
}

static void code_text(struct codec codec, char *text, size_t capacity)
{
    if (codec.from)
        get_text(codec.from, text, capacity);
    else
        put_text(codec.to, text);
    make_printable(text);
}

static void code_point(struct codec codec, struct point *point)
{
    code_signed(codec, &point->x);
    code_signed(codec, &point->y);
}

static bool code_heading(struct codec codec, int32_t *heading)
{
    code_signed(codec, heading);
    return *heading >= 0 && *heading < 360;
}

static bool code_move(struct codec codec, struct move *move)
{
    code_unsigned(codec, &move->ack.latest);
    code_unsigned(codec, &move->ack.earlier);
    code_unsigned(codec, &move->sequence);
    code_unsigned(codec, &move->steps_before);
    code_unsigned(codec, &move->count);
    for (uint32_t i = 0; i < move->count && i < MAX_STEPS; i++)
        code_point(codec, &move->steps[i]);
    return move->count <= MAX_STEPS && code_heading(codec, &move->heading);
}

static bool code_message(struct codec codec, struct message *message)
{
    switch (message->type) {
    case MESSAGE_REGISTER:
        code_unsigned(codec, &message->version);
        return true;
    case MESSAGE_ACCEPT:
        code_text(codec, message->accept.world, sizeof message->accept.world);
        code_unsigned(codec, &message->accept.self.id);
        code_unsigned(codec, &message->accept.self.generation);
        code_point(codec, &message->accept.spawn.at);
        code_signed(codec, &message->accept.health);
        return code_heading(codec, &message->accept.spawn.heading);
    case MESSAGE_MOVE:
        return code_move(codec, &message->move);
    case MESSAGE_SHOOT:
        return code_heading(codec, &message->heading);
    case MESSAGE_CHAT:
    case MESSAGE_LEAVE:
        code_text(codec, message->text, sizeof message->text);
        return true;
    }
    return false;
}

bool message_decode(const uint8_t *bytes, size_t size, struct message *message)
{
    struct source source = {bytes, size, false};

    *message = (struct message){.type = get_byte(&source)};
    return code_message((struct codec){.from = &source}, message) && !source.bad;
}

int32_t message_send(struct imperium *client, const struct message *message)
{
    uint8_t bytes[IMPERIUM_SAFE_DATAGRAM];
    struct sink sink = {bytes, sizeof bytes, 0};
    struct message copy = *message;

    put_byte(&sink, (uint8_t)message->type);
    code_message((struct codec){.to = &sink}, &copy);
    return message->type == MESSAGE_MOVE
               ? imperium_send_datagram(client, bytes, (uint32_t)sink.size)
               : imperium_send(client, bytes, (uint32_t)sink.size);
}

int32_t message_send_text(struct imperium *client, enum message_type type, const char *text)
{
    struct message message = {.type = type};

    snprintf(message.text, sizeof message.text, "%s", text);
    return message_send(client, &message);
}
