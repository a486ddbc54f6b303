package android.os;

public final class Message
{
    public Runnable callback;
    Message next;
}
