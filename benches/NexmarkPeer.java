import java.io.IOException;
import java.time.Duration;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.ReduceFunction;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * The queries of samples/nexmark on Apache Flink, stage for stage, tuned as Peer is. Each sends only the fields that it
 * needs between tasks, and each window folds its records as they come.
 */
public class NexmarkPeer {
    static final Duration DISORDER = Duration.ofSeconds(4), WINDOW = Duration.ofSeconds(10), SLIDE = Duration.ofSeconds(2);

    /** It has one of the three kinds. */
    public static class Event {
        public long time;
        public Person person;
        public Auction auction;
        public Bid bid;
    }

    public static class Person {
        public long id;
        public String name, city, state;
    }

    public static class Auction {
        public long id, seller, category;
    }

    public static class Bid {
        public long auction, bidder, price;
    }

    public static class Count {
        public long end, auction, count;

        static Count of(long end, long auction, long count) {
            Count row = new Count();
            row.end = end;
            row.auction = auction;
            row.count = count;
            return row;
        }
    }

    public static class Highest {
        public long end;
        public Bid bid;
    }

    /** What a window has seen of a person. */
    public static class Activity {
        public long person;
        public String name;
        public boolean isSelling;
    }

    /** Jackson never builds the text of a field that is not asked for. */
    static Event readEvent(JsonParser json) throws IOException {
        if (json.nextToken() == null) return null;
        Event event = new Event();
        for (String field; (field = json.nextFieldName()) != null; ) {
            json.nextToken();
            switch (field) {
                case "time" -> event.time = json.getLongValue();
                case "person" -> event.person = readPerson(json);
                case "auction" -> event.auction = readAuction(json);
                case "bid" -> event.bid = readBid(json);
                default -> json.skipChildren();
            }
        }
        return event;
    }

    static Person readPerson(JsonParser json) throws IOException {
        Person person = new Person();
        for (String field; (field = json.nextFieldName()) != null; ) {
            json.nextToken();
            switch (field) {
                case "id" -> person.id = json.getLongValue();
                case "name" -> person.name = json.getText();
                case "city" -> person.city = json.getText();
                case "state" -> person.state = json.getText();
                default -> json.skipChildren();
            }
        }
        return person;
    }

    static Auction readAuction(JsonParser json) throws IOException {
        Auction auction = new Auction();
        for (String field; (field = json.nextFieldName()) != null; ) {
            json.nextToken();
            switch (field) {
                case "id" -> auction.id = json.getLongValue();
                case "seller" -> auction.seller = json.getLongValue();
                case "category" -> auction.category = json.getLongValue();
                default -> json.skipChildren();
            }
        }
        return auction;
    }

    static Bid readBid(JsonParser json) throws IOException {
        Bid bid = new Bid();
        for (String field; (field = json.nextFieldName()) != null; ) {
            json.nextToken();
            switch (field) {
                case "auction" -> bid.auction = json.getLongValue();
                case "bidder" -> bid.bidder = json.getLongValue();
                case "price" -> bid.price = json.getLongValue();
                default -> json.skipChildren();
            }
        }
        return bid;
    }

    static class SellerJoin extends KeyedCoProcessFunction<Long, Person, Auction, String> {
        ValueState<Person> seller;
        ListState<Long> waiting;

        @Override
        public void open(OpenContext context) {
            seller = getRuntimeContext().getState(new ValueStateDescriptor<>("seller", Types.POJO(Person.class)));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
        }

        @Override
        public void processElement1(Person person, Context ctx, Collector<String> out) throws Exception {
            for (long auction : waiting.get()) suggest(person, auction, out);
            waiting.clear();
            seller.update(person);
        }

        @Override
        public void processElement2(Auction auction, Context ctx, Collector<String> out) throws Exception {
            Person person = seller.value();
            if (person == null) waiting.add(auction.id);
            else suggest(person, auction.id, out);
        }

        static void suggest(Person p, long auction, Collector<String> out) {
            out.collect("{\"name\":\"" + p.name + "\",\"city\":\"" + p.city + "\",\"state\":\"" + p.state
                    + "\",\"auction\":" + auction + "}");
        }
    }

    static class Counter implements AggregateFunction<Long, Long, Long> {
        @Override
        public Long createAccumulator() {
            return 0L;
        }

        @Override
        public Long add(Long id, Long count) {
            return count + 1;
        }

        @Override
        public Long merge(Long a, Long b) {
            return a + b;
        }

        @Override
        public Long getResult(Long count) {
            return count;
        }
    }

    /** Makes a row of a window's key and its one folded value. */
    interface Result<T, R> extends WindowFunction<T, R, Long, TimeWindow> {
        R of(long key, TimeWindow window, T folded);

        @Override
        default void apply(Long key, TimeWindow window, Iterable<T> folded, Collector<R> out) {
            R row = of(key, window, folded.iterator().next());
            if (row != null) out.collect(row);
        }
    }

    static DataStream<Bid> bids(DataStream<Event> events) {
        return events.filter(e -> e.bid != null).map(e -> e.bid);
    }

    static DataStream<String> q3(DataStream<Event> events) {
        DataStream<Person> people = events.filter(e -> e.person != null)
                .map(e -> e.person)
                .filter(p -> p.state.equals("OR") || p.state.equals("ID") || p.state.equals("CA"));
        DataStream<Auction> auctions = events.filter(e -> e.auction != null && e.auction.category == 10).map(e -> e.auction);
        return people.keyBy(p -> p.id).connect(auctions.keyBy(a -> a.seller)).process(new SellerJoin());
    }

    static DataStream<String> q5(DataStream<Event> events) {
        Result<Long, Count> pane = (auction, window, count) -> Count.of(window.getEnd(), auction, count);
        Result<Count, Count> total = (auction, window, sum) -> Count.of(window.getEnd(), auction, sum.count);
        return bids(events).map(b -> b.auction)
                .keyBy(auction -> auction)
                .window(TumblingEventTimeWindows.of(SLIDE))
                .aggregate(new Counter(), pane, Types.LONG, Types.POJO(Count.class))
                .keyBy(c -> c.auction)
                .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
                .reduce((a, b) -> Count.of(0, a.auction, a.count + b.count), total, Types.POJO(Count.class))
                .keyBy(c -> c.end)
                .window(TumblingEventTimeWindows.of(SLIDE))
                .reduce((a, b) -> (a.count != b.count ? a.count > b.count : a.auction < b.auction) ? a : b)
                .map(c -> "{\"end\":" + c.end + ",\"auction\":" + c.auction + ",\"count\":" + c.count + "}");
    }

    static boolean outbids(Bid a, Bid b) {
        return a.price != b.price ? a.price > b.price : a.auction != b.auction ? a.auction < b.auction : a.bidder < b.bidder;
    }

    static DataStream<String> q7(DataStream<Event> events) {
        Result<Bid, Highest> highest = (auction, window, bid) -> {
            Highest row = new Highest();
            row.end = window.getEnd();
            row.bid = bid;
            return row;
        };
        return bids(events).keyBy(b -> b.auction)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .reduce((a, b) -> outbids(a, b) ? a : b, highest, Types.POJO(Highest.class))
                .keyBy(h -> h.end)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .reduce((a, b) -> outbids(a.bid, b.bid) ? a : b)
                .map(h -> "{\"end\":" + h.end + ",\"auction\":" + h.bid.auction + ",\"bidder\":" + h.bid.bidder
                        + ",\"price\":" + h.bid.price + "}");
    }

    static Activity activity(Event event) {
        Activity activity = new Activity();
        activity.isSelling = event.auction != null;
        activity.person = activity.isSelling ? event.auction.seller : event.person.id;
        activity.name = activity.isSelling ? null : event.person.name;
        return activity;
    }

    static DataStream<String> q8(DataStream<Event> events) {
        ReduceFunction<Activity> both = (a, b) -> {
            if (b.name != null) a.name = b.name;
            a.isSelling |= b.isSelling;
            return a;
        };
        Result<Activity, String> newSeller = (id, window, seen) -> seen.name == null || !seen.isSelling
                ? null
                : "{\"start\":" + window.getStart() + ",\"id\":" + id + ",\"name\":\"" + seen.name + "\"}";
        return events.filter(e -> e.bid == null)
                .map(NexmarkPeer::activity)
                .keyBy(a -> a.person)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .reduce(both, newSeller, Types.STRING);
    }

    static DataStream<String> q11(DataStream<Event> events) {
        Result<Long, String> session = (bidder, window, count) -> "{\"bidder\":" + bidder + ",\"start\":" + window.getStart()
                + ",\"end\":" + window.getEnd() + ",\"count\":" + count + "}";
        return bids(events).map(b -> b.bidder)
                .keyBy(bidder -> bidder)
                .window(EventTimeSessionWindows.withGap(WINDOW))
                .aggregate(new Counter(), session, Types.LONG, Types.STRING);
    }

    /** Arguments: QUERY heap|rocksdb PARALLELISM INPUT OUTPUT CHECKPOINTS ROCKSDB_MIB */
    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment env = Peer.environment(args[1], args[2], args[5], args[6]);
        DataStream<Event> events = Peer.read(env, args[3], Event.class, NexmarkPeer::readEvent, DISORDER, (e, ts) -> e.time);
        DataStream<String> lines = switch (args[0]) {
            case "q3" -> q3(events);
            case "q5" -> q5(events);
            case "q7" -> q7(events);
            case "q8" -> q8(events);
            case "q11" -> q11(events);
            default -> throw new IllegalArgumentException("unknown query " + args[0]);
        };
        Peer.write(lines, args[4]);
        env.execute(args[0]);
    }
}
