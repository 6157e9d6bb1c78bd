import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.LinkedList;
import java.util.Scanner;
import java.util.StringJoiner;
import java.util.UUID;

/**
 * Makes skewwatch's claim reply. Copy all but main into your program, and serve reply() from any HTTP server.
 *
 * <p>To try it: PORT=8080 java Claim.java, and type the seconds to lead for, or 0 to follow.
 */
public class Claim {
  private final UUID id = UUID.randomUUID();
  private final long origin = System.nanoTime();
  private final LinkedList<double[]> tenures = new LinkedList<>(); // start, and end or deadline

  public double now() {
    return (System.nanoTime() - origin) / 1e9;
  }

  /** {@code until} is now(), read before the lock was asked for, plus the lease's length. */
  public synchronized void lead(double until) {
    double now = now();
    if (leads(now)) tenures.getLast()[1] = Math.max(until, now);
    else if (until > now) tenures.add(new double[] {now, until});
    if (tenures.size() > 32) tenures.removeFirst();
  }

  /** Call this before the lock is given up. */
  public void follow() {
    lead(0);
  }

  public synchronized String reply() {
    double now = now();
    StringJoiner list = new StringJoiner(",", "[", "]");
    for (double[] t : tenures) {
      list.add("{\"start_age_seconds\":%s,\"end_age_seconds\":%s}".formatted(now - t[0], t[1] > now ? null : now - t[1]));
    }
    return "{\"leader\":%s,\"id\":\"%s\",\"uptime_seconds\":%s,\"time_seconds\":%s,\"tenures\":%s}"
        .formatted(leads(now), id, now, System.currentTimeMillis() / 1e3, list);
  }

  private boolean leads(double now) {
    return !tenures.isEmpty() && tenures.getLast()[1] > now;
  }

  public static void main(String[] args) throws Exception {
    Claim claim = new Claim();
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(System.getenv("PORT"))), 0);
    server.createContext("/", exchange -> {
      byte[] body = claim.reply().getBytes();
      exchange.getResponseHeaders().set("Content-Type", "application/json");
      exchange.getResponseHeaders().set("Cache-Control", "no-store");
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
    for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
      double seconds = Double.parseDouble(input.next());
      if (seconds > 0) claim.lead(claim.now() + seconds);
      else claim.follow();
    }
    server.stop(0);
  }
}
