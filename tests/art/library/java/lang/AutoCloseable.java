package java.lang;

public interface AutoCloseable
{
}
