#include "bench/tweets/words.h"

#include "core/buffer.h"

// clang-format off
static const char *const english_topics[] = {
    "coffee", "music", "football", "travel", "rain", "chess", "books", "pizza", "sunset", "gaming",
    "science", "jazz", "cycling", "movies", "garden", "space", "tea", "running", "art", "cats",
    "dogs", "baking", "ocean", "history", "tennis", "camping", "poetry", "robots", "snow",
    "fashion", "yoga", "comics", "sushi", "hiking", "opera", "climate", "design", "cricket",
    "piano", "trains", "café", "birds", "maths", "summer", "winter", "weekend", "monday",
    "friday", "news", "photo", "food", "health", "city", "night", "love", "retro", "indie",
    "crypto", "startup", "coding", "linux", "cloud", "data", "anime", "dance", "surf", "golf",
    "rugby", "wine", "beer", "vegan", "tacos", "river", "forest", "desert", "island", "storm",
    "moon", "mars", "solar", "radio", "vinyl", "guitar", "drums", "film", "drama", "quiz",
    "puzzle", "lego", "craft", "knit", "paint", "street", "market", "museum", "school", "campus",
    "career", "money", "vote", "derby", "final", "league", "rally", "sprint", "race", "live",
    "daily", "fans", "club", "fest", "tour", "life", "style", "tips", "goals", "squad", "vibes",
    "magic", "dream", "happy", "fiesta", "niño", "über",
};

static const char *const english_prose[] = {
    "the", "the", "the", "a", "a", "to", "to", "and", "and", "of", "in", "is", "it", "for", "on",
    "that", "this", "with", "you", "I", "my", "we", "so", "just", "not", "but", "at", "all",
    "what", "when", "was", "have", "can't", "don't", "it's", "today", "tonight", "tomorrow",
    "morning", "finally", "really", "never", "always", "again", "still", "new", "good", "great",
    "best", "little", "long", "first", "last", "next", "people", "friends", "everyone", "time",
    "day", "week", "year", "home", "work", "game", "show", "story", "thing", "think", "know",
    "going", "watching", "reading", "making", "waiting", "looking", "love", "need", "want", "see",
    "got", "try", "thanks", "please", "here", "there", "about", "after", "before", "because",
    "amazing", "ready", "10", "2", "100%",
};

static const char *const world_topics[] = {
    "кофе", "музыка", "футбол", "дождь", "книги", "море",
    "город", "зима", "лето", "наука", "кино", "космос", "чай",
    "поезд", "новости", "друзья", "お茶", "音楽", "旅行", "写真",
    "映画", "東京", "猫", "桜", "ラーメン", "ゲーム", "アニメ", "天気", "咖啡",
    "足球", "新闻", "美食", "电影", "春节", "科技", "读书", "커피", "음악",
    "여행", "축구", "사진", "서울", "드라마", "날씨", "चाय", "संगीत",
    "क्रिकेट", "बारिश", "भारत", "किताब",
    "यात्रा", "खाना", "قهوة", "موسيقى", "سفر", "مطر",
    "كتاب", "رياضة", "أخبار", "بحر", "νερό", "μπάλα", "ταξίδι",
    "βιβλίο", "ήλιο", "χιόνι", "กาแฟ", "ดนตรี", "อาหาร",
    "ทะเล", "קפה", "מוזיקה", "ספר", "גשם", "café", "fútbol", "música",
    "été", "forêt", "bücher", "frühling", "mañana", "coração", "việt", "phở", "čaj",
    "łódź", "smörgås",
};

static const char *const world_prose[] = {
    "сегодня", "очень", "хорошо", "спасибо", "новый", "день",
    "мы", "это", "и", "в", "не", "время", "今日は", "とても",
    "楽しかった", "ありがとう", "新しい", "明日も", "行きたい", "です。",
    "我们", "今天", "非常", "喜欢", "谢谢", "大家", "오늘", "정말", "좋아요",
    "감사합니다", "आज", "बहुत", "अच्छा", "धन्यवाद",
    "है", "اليوم", "جميل", "شكرا", "في", "من", "σήμερα", "πολύ",
    "καλά", "วันนี้", "ขอบคุณ", "היום", "תודה", "très",
    "déjà", "también", "não", "schön",
};

static const char *const english_languages[] = {
    "en", "en", "en", "en", "en", "en", "es", "pt", "fr", "de", "und",
};

static const char *const world_languages[] = {
    "ja", "ja", "ru", "ru", "zh", "ko", "hi", "ar", "el", "th", "he",
};

static const char *const emoji[] = {
    "😀", "😂", "🔥", "🎉", "❤️", "👍", "🙏", "☕", "🌧️", "✨", "🚀",
    "👀", "…", "—",
};

static const char *const names[] = {
    "amber", "brisk", "cedar", "dusty", "ember", "fable", "gale", "hazel", "indigo", "juniper",
    "kestrel", "lunar", "maple", "nimbus", "otter", "pebble", "quill", "raven", "sable", "tidal",
    "umber", "velvet", "willow", "zephyr",
};
// clang-format on

const vocabulary english_vocabulary = {
    .topics = {english_topics, WEIR_LENGTH(english_topics)},
    .prose = {english_prose, WEIR_LENGTH(english_prose)},
    .languages = {english_languages, WEIR_LENGTH(english_languages)},
};

const vocabulary world_vocabulary = {
    .topics = {world_topics, WEIR_LENGTH(world_topics)},
    .prose = {world_prose, WEIR_LENGTH(world_prose)},
    .languages = {world_languages, WEIR_LENGTH(world_languages)},
};

const word_list emoji_list = {emoji, WEIR_LENGTH(emoji)};
const word_list name_list = {names, WEIR_LENGTH(names)};
