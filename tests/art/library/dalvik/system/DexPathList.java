package dalvik.system;

final class DexPathList
{
    static class Element
    {
        DexFile dexFile;
    }
    final Element[] dexElements = {new Element()};
    DexPathList(String path)
    {
        dexElements[0].dexFile = new DexFile(path);
    }
}
