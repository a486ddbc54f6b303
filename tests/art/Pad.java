import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.regex.*;

/**
 * Adds to disassembled classes an empty stub of whatever ART looks up by name at start-up.
 * usage: Pad NEEDS_FILE SMALI_FOLDER. The lines of NEEDS_FILE are:
 *
 * <pre>
 * C class
 * F class name type flags...
 * M class name signature flags...
 * V class virtual-methods static-bytes    (ART allocates this class itself, at a fixed size)
 * </pre>
 */
public class Pad
{
    static final Map<String, String> SUPERCLASSES = Map.of(
        "java/nio/ByteBuffer", "java/nio/Buffer", "java/nio/DirectByteBuffer",
        "java/nio/ByteBuffer", "java/lang/invoke/MethodHandleImpl", "java/lang/invoke/MethodHandle",
        "dalvik/system/BaseDexClassLoader", "java/lang/ClassLoader");
    static final Map<String, StringBuilder> classes = new HashMap<>();
    static Path folder;

    static StringBuilder source(String name) throws IOException
    {
        if (!classes.containsKey(name)) {
            Path file = folder.resolve(name + ".smali");
            String parent = SUPERCLASSES.getOrDefault(name, name.endsWith("ClassLoader")
                                                                ? "dalvik/system/BaseDexClassLoader"
                                                                : "java/lang/Object");
            classes.put(name, new StringBuilder(Files.exists(file)
                                                    ? Files.readString(file)
                                                    : ".class public L" + name + ";\n.super L" +
                                                          parent + ";\n"));
        }
        return classes.get(name);
    }

    static void addField(String owner, String name, String type, List<String> flags)
        throws IOException
    {
        boolean isInherited =
            owner.equals("java/nio/DirectByteBuffer") ||
            owner.equals("java/nio/ByteBuffer") && List.of("address", "limit").contains(name);
        StringBuilder source = source(owner);

        if (!isInherited &&
            !Pattern.compile("(?m)^\\.field .*\\b" + name + ":").matcher(source).find())
            source.append(".field public " + String.join(" ", flags) + " " + name + ":" + type +
                          "\n");
    }

    /** A method may be listed more than once: for its modifiers, and for how it is called. */
    static void addMethod(String owner, String method, List<List<String>> listings)
        throws IOException
    {
        StringBuilder source = source(owner), annotations = new StringBuilder();
        List<String> modifiers = new ArrayList<>(listings.get(0));

        for (String kind : List.of("Fast", "Critical")) {
            if (listings.stream().anyMatch(flags -> flags.contains(kind.toLowerCase(Locale.ROOT))))
                annotations.append(".annotation build Ldalvik/annotation/optimization/" + kind +
                                   "Native;\n.end annotation\n");
        }
        modifiers.retainAll(List.of("static", "private", "varargs"));
        if (!modifiers.contains("private"))
            modifiers.add("public");

        Matcher existing = Pattern.compile("(?m)^\\.method .*(?<= )" + Pattern.quote(method) + "\n")
                               .matcher(source);
        if (existing.find())
            source.insert(existing.end(), annotations);
        else if (method.startsWith("<init>"))
            source.append(".method public constructor " + method +
                          "\n.locals 1\nconst/4 v0, 0\nthrow v0\n.end method\n");
        else
            source.append(".method " + String.join(" ", modifiers) + " native " + method + "\n" +
                          annotations + ".end method\n");
    }

    static Set<String> virtualMethods(String owner) throws IOException
    {
        Set<String> methods = new HashSet<>();

        for (Matcher found =
                 Pattern.compile("(?m)^\\.method (.*?) ?(\\S+)$").matcher(source(owner));
             found.find();) {
            if (!found.group(1).matches(".*(static|private|constructor).*"))
                methods.add(found.group(2));
        }
        return methods;
    }

    static void padToSize(String owner, int virtualCount, int staticBytes) throws IOException
    {
        Set<String> own = virtualMethods(owner);

        own.removeAll(virtualMethods("java/lang/Object"));
        for (int i = own.size(); i < virtualCount; i++)
            source(owner).append(".method public native pad" + i + "()V\n.end method\n");
        for (int i = 0; i < staticBytes; i++)
            source(owner).append(".field static pad" + i + ":B\n");
    }

    public static void main(String[] arguments) throws IOException
    {
        Map<List<String>, List<List<String>>> methods = new LinkedHashMap<>();
        List<List<String>> sizes = new ArrayList<>();

        folder = Path.of(arguments[1]);
        for (String line : Files.readAllLines(Path.of(arguments[0]))) {
            List<String> words = List.of(line.trim().split(" +"));

            source(words.get(1));
            switch (words.get(0)) {
            case "F":
                addField(words.get(1), words.get(2), words.get(3), words.subList(4, words.size()));
                break;
            case "M":
                methods
                    .computeIfAbsent(List.of(words.get(1), words.get(2) + words.get(3)),
                                     key -> new ArrayList<>())
                    .add(words.subList(4, words.size()));
                break;
            case "V":
                sizes.add(words);
                break;
            }
        }
        for (String field : List.of("address", "limit", "capacity"))
            addField("java/nio/Buffer", field, field.equals("address") ? "J" : "I", List.of());
        for (var method : methods.entrySet())
            addMethod(method.getKey().get(0), method.getKey().get(1), method.getValue());
        for (List<String> size : sizes)
            padToSize(size.get(1), Integer.parseInt(size.get(2)), Integer.parseInt(size.get(3)));

        for (var entry : classes.entrySet()) {
            Path file = folder.resolve(entry.getKey() + ".smali");

            Files.createDirectories(file.getParent());
            Files.writeString(file, entry.getValue());
        }
    }
}
