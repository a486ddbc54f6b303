package java.lang;

public class ThreadGroup
{
    String name;
    ThreadGroup parent;
    ThreadGroup[] groups;
    int ngroups;
    static final ThreadGroup systemThreadGroup = new ThreadGroup("system"),
                             mainThreadGroup = new ThreadGroup("main");
    ThreadGroup(String n)
    {
        name = n;
    }
    void add(Thread t)
    {
    }
    void threadTerminated(Thread t)
    {
    }
}
