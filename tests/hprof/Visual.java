import java.io.File;
import java.util.*;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/**
 * What VisualVM's reader makes of a dump, as JSON: its counts, and the path and retained size of
 * each reachable instance of a class. usage: Visual FILE CLASS
 */
public class Visual
{
    static String describe(Instance instance)
    {
        List<String> path = new ArrayList<>();

        for (Instance at = instance; !at.isGCRoot(); at = at.getNearestGCRootPointer()) {
            Instance holder = at.getNearestGCRootPointer();
            if (holder == null)
                return null;
            path.add(0, '"' + holder.getJavaClass().getName() + '"');
        }
        return "{\"id\": \"0x" + Long.toHexString(instance.getInstanceId()) +
            "\", \"retained_bytes\": " + instance.getRetainedSize() + ", \"holders\": " + path +
            "}";
    }

    public static void main(String[] arguments) throws Exception
    {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        Map<String, Integer> roots = new TreeMap<>();
        List<String> retained = new ArrayList<>();

        for (GCRoot root : heap.getGCRoots())
            roots.merge('"' + root.getKind() + '"', 1, Integer::sum);
        for (Instance instance : heap.getJavaClassByName(arguments[1]).getInstances())
            retained.add(describe(instance));
        retained.removeIf(Objects::isNull);
        System.out.println("{\"classes\": " + heap.getAllClasses().size() +
                           ", \"objects\": " + heap.getSummary().getTotalLiveInstances() +
                           ", \"roots\": " + roots.toString().replace('=', ':') +
                           ", \"retained\": " + retained + "}");
    }
}
