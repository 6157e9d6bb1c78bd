import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Socket;

/** Trusts a Redis lease of 3 s for 2.2 s of its wall clock. So its margin against a backward step is 0.8 s. */
public class WallClockHolder {
  static final String TAKE_OR_RENEW =
      "if (redis.call('get', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end"
          + " redis.call('set', KEYS[1], ARGV[1], 'px', 3000) return 1";
  static volatile long deadline;

  public static void main(String[] args) throws Exception {
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    server.createContext("/", exchange -> {
      long now = System.currentTimeMillis();
      var reply = ("{\"leader\":" + (now < deadline) + ",\"time_seconds\":" + now / 1000.0 + "}").getBytes();
      exchange.sendResponseHeaders(200, reply.length);
      exchange.getResponseBody().write(reply);
      exchange.close();
    });
    server.start();

    var address = args[1].split(":");
    var redis = new Socket(address[0], Integer.parseInt(address[1]));
    var replies = new BufferedReader(new InputStreamReader(redis.getInputStream()));
    var request = "EVAL \"" + TAKE_OR_RENEW + "\" 1 " + args[2] + " " + ProcessHandle.current().pid() + "\r\n";
    while (true) {
      long asked = System.currentTimeMillis();
      redis.getOutputStream().write(request.getBytes());
      boolean granted = replies.readLine().equals(":1");
      if (granted) deadline = asked + 2200;
      Thread.sleep(granted ? 500 : 20);
    }
  }
}
