package java.lang;

public final class Class<T>
{
    Object classLoader, componentType, dexCache, extData, ifTable;
    String name;
    Object superClass, vtable;
    long iFields, methods, sFields;
    int accessFlags, classFlags, classSize, clinitThreadId, dexClassDefIndex, dexTypeIndex,
        numReferenceInstanceFields, numReferenceStaticFields, objectSize, objectSizeAllocFastPath,
        primitiveType, referenceInstanceOffsets, status;
    short copiedMethodsOffset, virtualMethodsOffset;
    static int s0, s1, s2, s3;
    static long s4;
    private native String getNameNative();
    public String getName()
    {
        return getNameNative();
    }
    public Class<?> getComponentType()
    {
        return (Class<?>)componentType;
    }
}
