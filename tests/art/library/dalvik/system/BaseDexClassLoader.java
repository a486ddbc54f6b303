package dalvik.system;

public class BaseDexClassLoader extends ClassLoader
{
    private final DexPathList pathList;
    BaseDexClassLoader(String path)
    {
        pathList = new DexPathList(path);
    }
    public Class<?> define(String name)
    {
        return pathList.dexElements[0].dexFile.define(name, this);
    }
}
