package java.lang;

public final class StackTraceElement
{
    String declaringClass, fileName, methodName;
    int lineNumber;
    public String toString()
    {
        return declaringClass + "." + methodName + "(" + fileName + ":" + lineNumber + ")";
    }
}
