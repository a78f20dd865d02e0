"""Quix Streams with one of River's softmax regressions for each stream, exactly once.

Pending events are in the logged state store. Models are served from the heap; with `stored` they
are also written to the store at each label, so that a crash does not lose them.
"""

import pickle
import sys

from quixstreams import Application
from river.linear_model import SoftmaxRegression


def serve(brokers, group, features, labels, predictions, commit_ms, keep_models, folder):
    stored = keep_models == "stored"
    models = {}

    def model_of(stream, state):
        if stream not in models:
            saved = state.get_bytes("model") if stored else None
            models[stream] = pickle.loads(saved) if saved else SoftmaxRegression()
        return models[stream]

    def predict(event, model, state):
        state.set(event["event_id"], event["features"])
        chances = model.predict_proba_one(dict(enumerate(event["features"])))
        label = max(chances, key=chances.get, default=None)
        return {
            "stream_id": event["stream_id"],
            "event_id": event["event_id"],
            "label": label,
            "confidence": chances.get(label),
            "model": group,
        }

    def learn(event, model, state):
        if (pending := state.get(event["event_id"])) is not None:
            state.delete(event["event_id"])
            model.learn_one(dict(enumerate(pending)), event["label"])
            if stored:
                state.set_bytes("model", pickle.dumps(model, pickle.HIGHEST_PROTOCOL))

    def handle(event, state):
        step = predict if "features" in event else learn
        return step(event, model_of(event["stream_id"], state), state)

    app = Application(
        broker_address=brokers,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=int(commit_ms) / 1000,
        state_dir=folder,
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10},
        producer_extra_config={"retry.backoff.ms": 10},
    )
    events = app.dataframe(app.topic(features)).concat(app.dataframe(app.topic(labels)))
    answers = events.apply(handle, stateful=True).filter(lambda answer: answer is not None)
    answers.to_topic(app.topic(predictions))
    app.run()


if __name__ == "__main__":
    serve(*sys.argv[1:])
