package android.os;

public final class MessageQueue
{
    Message mMessages;
    public void postAtFront(Runnable callback)
    {
        Message message = new Message();
        message.callback = callback;
        message.next = mMessages;
        mMessages = message;
    }
}
