import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs Flink SQL jobs in this process. Each line of input names a file of paragraphs: first
 * name=value settings, and then statements, of which the last is the job. It answers "started" and
 * "done", or "failed" and why.
 */
class Job {
    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String path; (path = input.readLine()) != null;) {
            try {
                run(Files.readString(Path.of(path)).split("\n\n"));
            } catch (Exception failure) {
                failure.printStackTrace();
                Throwable cause = failure;
                while (cause.getCause() != null)
                    cause = cause.getCause();
                System.out.println("failed " + cause.toString().lines().findFirst().get());
            }
        }
        System.exit(0);
    }

    static void run(String[] paragraphs) throws Exception {
        Map<String, String> settings = paragraphs[0].lines().map(line -> line.split("=", 2))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
        var tables = TableEnvironment.create(Configuration.fromMap(settings));
        System.gc();
        TableResult job = null;
        for (String statement : Arrays.copyOfRange(paragraphs, 1, paragraphs.length))
            job = tables.executeSql(statement);
        System.out.println("started");
        job.await();
        System.out.println("done");
    }
}
